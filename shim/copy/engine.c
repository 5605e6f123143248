#include "copy/engine.h"

#include <stdlib.h>

#include "common/clock.h"
#include "common/hot.h"
#include "common/options.h"
#include "copy/bypass.h"
#include "copy/eligibility.h"
#include "copy/execute.h"
#include "copy/hazards/captures.h"
#include "copy/hazards/flags.h"
#include "copy/hazards/host_writers.h"
#include "copy/hazards/ranges.h"
#include "copy/pools/alloc_cache.h"
#include "copy/pools/context.h"
#include "copy/pools/reclaim.h"
#include "driver/own_calls.h"
#include "stats/stats.h"

#define AUTO_MIN_COPY MIB

HOT_DATA uint64_t engine_min_copy;

void engine_start(void)
{
    uint64_t chosen = options_get()->min_copy;
    engine_min_copy = chosen == OPTION_AUTO ? AUTO_MIN_COPY : clamp_u64(chosen, 1, SIZE_MAX);
    flags_start();
    pinned_pool_choose_worker_count();
    stats_workers(pinned_pool_worker_count());
    bypass_start();
}

/* With PASS_NONE, and some other reasons, the transfer holds a reference to its context. */
__attribute__((noinline)) static enum pass_reason
plan_copy(const struct copy_call *call, struct transfer *transfer, struct plan *plan)
{
    CUcontext handle = NULL;
    enum pass_reason reason = eligibility_check(call, transfer, &handle);
    if (reason != PASS_NONE)
        return reason;
    if (options_get()->mode == MODE_OBSERVE)
        return PASS_OBSERVE;
    if (options_get()->pool_size < PINNED_POOL_MIN_SIZE)
        return PASS_POOL_OFF;
    if (bypass_never_pays(transfer->direction))
        return PASS_NO_GAIN;

    struct own_calls own_calls;
    if (!own_calls_begin(&own_calls, NULL))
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
    own_calls_end(&own_calls);
    return reason;
}

HOT static CUresult run_stock(const struct copy_call *call, struct transfer *transfer,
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
    struct own_calls own_calls;
    CUresult failure = CUDA_SUCCESS;
    *reason = PASS_DOUBT;
    if (own_calls_begin(&own_calls, NULL)) {
        *reason = stage_run(transfer, plan, &failure);
        own_calls_end(&own_calls);
    }
    if (transfer->is_done)
        return CUDA_SUCCESS;

    CUresult result = run_stock(call, transfer, plan);
    if (failure != CUDA_SUCCESS && result != CUDA_SUCCESS) {
        *reason = PASS_DOUBT; /* the program's own error, such as a kernel fault */
    } else if (failure != CUDA_SUCCESS) {
        transfer->context->has_failed = true;
        own_calls_warn_failure("stage a copy", failure);
    }
    return result;
}

__attribute__((noinline)) static CUresult run_staged(const struct copy_call *call,
                                                     struct transfer *transfer, struct plan *plan,
                                                     enum pass_reason *reason)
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

HOT __attribute__((noinline)) static CUresult copy_large(const struct copy_call *call,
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
    bool is_bypassed = !call->is_irregular && bypass_applies(&transfer);
    enum pass_reason planned = is_bypassed ? PASS_NO_GAIN : plan_copy(call, &transfer, &plan);
    struct stats_copy record = record_of(call, direction, planned);
    stats_copy_begin(&record);
    CUresult result = planned == PASS_NONE ? run_staged(call, &transfer, &plan, &record.reason)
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
    if (!eligibility_direction(call, &direction))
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
