#include "copy/engine.h"

#include <stdlib.h>

#include "common/clock.h"
#include "common/hot.h"
#include "common/options.h"
#include "copy/alloc_cache.h"
#include "copy/captures.h"
#include "copy/context.h"
#include "copy/guest.h"
#include "copy/policy.h"
#include "copy/ranges.h"
#include "copy/stage.h"
#include "copy/writers.h"
#include "driver/driver.h"
#include "stats/stats.h"

/* Busy staging may sit behind a kernel that waits for the very thread that needs the memory. */
#define MAKE_ROOM_PATIENCE_NS (30 * NS_PER_S)

#define AUTO_MIN_COPY MIB

static atomic_bool is_exiting;
HOT_DATA uint64_t engine_min_copy;

static void note_exit(void)
{
    is_exiting = true;
}

void engine_start(void)
{
    uint64_t chosen = options_get()->min_copy;
    engine_min_copy = chosen == OPTION_AUTO ? AUTO_MIN_COPY : size_clamp(chosen, 1, SIZE_MAX);
    if (atexit(note_exit) != 0)
        note_exit();
    pool_choose_worker_count();
    stats_workers(pool_worker_count());
}

bool engine_is_exiting(void)
{
    return is_exiting;
}

bool engine_may_stage(void)
{
    return options_get()->mode != MODE_OBSERVE && !is_exiting;
}

static bool has_pool(void)
{
    return options_get()->pool_size >= SHAPE_MIN_RING;
}

/* Asked early, since after a pause the further checks take 5% of a 1 MiB copy. */
static bool is_known_not_to_pay(const struct transfer *transfer, CUcontext handle)
{
    if (stage_may_overlap(transfer) || !engine_may_stage() || !has_pool() ||
        options_get()->threads != OPTION_AUTO)
        return false;
    /* One thread alone copies out of a bounce buffer no faster than the driver does. */
    if (transfer->direction == DIRECTION_DOWNLOAD && pool_worker_count() == 0)
        return true;
    struct context *context = context_find(handle);
    if (!context)
        return false;
    struct copy_kind kind = {.direction = transfer->direction, .bytes = transfer->bytes};
    bool skips = governor_skips(&context->governor, &kind);
    context_put(context);
    return skips;
}

/* With PASS_NONE, and some other reasons, the transfer holds a reference to its context. */
static enum pass_reason plan_copy(const struct copy_call *call, struct transfer *transfer,
                                  struct plan *plan)
{
    CUcontext handle = NULL;
    enum pass_reason reason = policy_check_host(call, transfer, &handle);
    if (reason == PASS_NONE)
        reason = is_known_not_to_pay(transfer, handle) ? PASS_NO_GAIN
                                                       : policy_check_device(transfer, handle);
    if (reason != PASS_NONE)
        return reason;
    if (options_get()->mode == MODE_OBSERVE)
        return PASS_OBSERVE;
    if (!has_pool())
        return PASS_POOL_OFF;

    struct guest guest;
    if (!guest_begin(&guest, NULL))
        return PASS_DOUBT;
    transfer->context = context_get(handle);
    if (!transfer->context)
        reason = PASS_DOUBT;
    else if (transfer->context->has_failed)
        reason = PASS_FAILED;
    else if (transfer->context->is_coherent)
        reason = PASS_COHERENT;
    else
        reason = stage_plan(transfer, plan);
    guest_end(&guest);
    return reason;
}

static CUresult run_stock(const struct copy_call *call, struct transfer *transfer,
                          const struct plan *plan)
{
    uint64_t start = plan->times_stock ? clock_now_ns() : 0;
    CUresult result = call->call_driver(call->packed);
    if (plan->times_stock && result == CUDA_SUCCESS)
        stage_record_stock(transfer, plan, call->bytes, clock_now_ns() - start);
    return result;
}

static CUresult stage_or_repeat(const struct copy_call *call, struct transfer *transfer,
                                struct plan *plan, enum pass_reason *reason)
{
    struct guest guest;
    CUresult failure = CUDA_SUCCESS;
    *reason = PASS_DOUBT;
    if (guest_begin(&guest, NULL)) {
        *reason = stage_run(transfer, plan, &failure);
        guest_end(&guest);
    }
    if (transfer->is_done)
        return CUDA_SUCCESS;

    CUresult result = run_stock(call, transfer, plan);
    if (failure != CUDA_SUCCESS && result != CUDA_SUCCESS) {
        *reason = PASS_DOUBT; /* the program's own error, such as a kernel fault */
    } else if (failure != CUDA_SUCCESS) {
        transfer->context->has_failed = true;
        guest_warn_failure("stage a copy", failure);
    }
    return result;
}

static CUresult run_staged(const struct copy_call *call, struct transfer *transfer,
                           struct plan *plan, enum pass_reason *reason)
{
    if (call->stream != CU_STREAM_LEGACY)
        return stage_or_repeat(call, transfer, plan, reason);
    /* The driver's own copy also makes a capture wait; our next piece would spoil it. */
    CUcontext context = transfer->context->handle;
    if (!captures_hold_off(context)) {
        *reason = PASS_CAPTURE;
        return call->call_driver(call->packed);
    }
    CUresult result = stage_or_repeat(call, transfer, plan, reason);
    captures_allow(context);
    return result;
}

static struct stats_copy record_of(const struct copy_call *call, enum direction direction,
                                   enum pass_reason reason)
{
    return (struct stats_copy){
        .direction = direction,
        .bytes = call->bytes,
        .stream = call->stream,
        .is_async = call->is_async,
        .reason = reason,
    };
}

__attribute__((noinline)) static CUresult copy_large(const struct copy_call *call,
                                                     enum direction direction)
{
    bool is_upload = direction == DIRECTION_UPLOAD;
    struct transfer transfer = {
        .direction = direction,
        .host = is_upload ? call->from.layout : call->to.layout,
        .device = is_upload ? call->to.layout : call->from.layout,
        .bytes = call->bytes,
        .stream = call->stream,
        .is_async = call->is_async,
        .is_pitched = call->is_pitched,
    };
    struct plan plan = {0};
    struct stats_copy record = record_of(call, direction, plan_copy(call, &transfer, &plan));
    stats_copy_begin(&record);
    CUresult result = record.reason == PASS_NONE
                          ? run_staged(call, &transfer, &plan, &record.reason)
                          : run_stock(call, &transfer, &plan);
    record.queue_wait_ns = transfer.queue_wait_ns;
    stats_copy_end(&record, result);
    if (transfer.context)
        context_put(transfer.context);
    return result;
}

HOT CUresult engine_copy(const struct copy_call *call)
{
    enum direction direction;
    if (!policy_direction(call, &direction))
        return call->call_driver(call->packed);
    if (call->bytes >= engine_min_copy)
        return copy_large(call, direction);
    if (stats_tiny_copy_begin(direction, call->bytes)) {
        CUresult result = call->call_driver(call->packed);
        stats_tiny_copy_end(direction, call->bytes, call->is_async, result);
        return result;
    }

    struct stats_copy record = record_of(call, direction, PASS_SMALL);
    stats_copy_begin(&record);
    CUresult result = call->call_driver(call->packed);
    stats_copy_end(&record, result);
    return result;
}

static bool may_give_back(void)
{
    return engine_may_stage() && !captures_any();
}

size_t engine_give_back_idle(void)
{
    if (!may_give_back())
        return 0;
    context_visit_staging(staging_give_back, CURRENT_DEVICE);
    return alloc_cache_flush_if_idle();
}

void engine_keep_headroom(void)
{
    if (may_give_back() && context_visit_staging(staging_is_crowding, CURRENT_DEVICE))
        context_visit_staging(staging_give_back, CURRENT_DEVICE);
}

static bool may_overlap(void)
{
    return may_give_back() && has_pool() && options_get()->device_pool_size > 0 &&
           !policy_has_green_contexts();
}

void engine_pay_fixed_costs(void)
{
    CUcontext handle = NULL;
    CUdevice device;
    struct guest guest;
    /* Only a live context has a device. */
    if (!may_overlap() || driver.cuCtxGetCurrent(&handle) != CUDA_SUCCESS ||
        driver.cuCtxGetDevice(&device) != CUDA_SUCCESS || !guest_begin(&guest, NULL))
        return;
    struct context *context = context_get(handle);
    if (context && !context->has_failed && !context->is_coherent && context->has_memory_pools)
        staging_open_side_stream(&context->staging);
    if (context)
        context_put(context);
    guest_end(&guest);
}

bool engine_make_room(void)
{
    if (!may_give_back())
        return false;
    staging_forbid();
    alloc_cache_flush();
    uint64_t deadline = clock_now_ns() + MAKE_ROOM_PATIENCE_NS;
    while (context_visit_staging(staging_give_back, ALL_DEVICES) && clock_now_ns() < deadline &&
           may_give_back())
        guest_nap();
    return true;
}

void engine_make_room_end(void)
{
    staging_permit();
}

void engine_drop_context(CUcontext context, bool may_call_driver)
{
    /* Other threads may still be copying, and the kernel is about to reclaim everything. */
    if (is_exiting)
        return;
    alloc_cache_drop_context(context, may_call_driver);
    writers_context_dropped(context, may_call_driver);
    context_drop(context, may_call_driver);
}

void engine_after_drop(CUcontext context, bool has_ended)
{
    if (has_ended) {
        pool_context_ended(context);
        ranges_drop_context(&pinned_ranges, context);
        ranges_drop_context(&imported_ranges, context);
    } else {
        writers_lose_track(); /* its host functions may still run */
    }
}
