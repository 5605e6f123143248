/* Read from the bottom up: plan_copy asks the questions in order, and the first reason against
 * staging is the one that the report gives. */
#include "copy/plan.h"

#include "common/clock.h"
#include "common/exit.h"
#include "common/options.h"
#include "common/thread.h"
#include "copy/dma.h"
#include "copy/eligibility.h"
#include "copy/hazards/captures.h"
#include "copy/hazards/flags.h"
#include "copy/hazards/host_writers.h"
#include "copy/offers.h"
#include "copy/pools/context.h"
#include "copy/workers/fresh.h"
#include "driver/driver.h"
#include "driver/own_calls.h"
#include "stats/stats.h"

#define AUTO_MIN_COPY MIB
/* The driver reads this much of an async upload at once, and waits for the stream only if there is
 * more. A program may rely on either. */
#define DRIVER_BUFFER_BYTES (2 * MIB)
/* About as long as a large batch's copy within the GPU takes. */
#define LONGEST_DRAIN_NS NS_PER_MS

uint64_t plan_min_copy;
static bool skips_downloads; /* constant after plan_start */

void plan_start(void)
{
    const struct options *options = options_get();
    plan_min_copy =
        options->min_copy == OPTION_AUTO ? AUTO_MIN_COPY : max_u64(options->min_copy, 1);
    /* One thread alone copies out of a bounce buffer no faster than the driver does. */
    skips_downloads = options->threads == OPTION_AUTO && pinned_pool_worker_count() == 0 &&
                      options->mode != MODE_OBSERVE && options->pool_size >= PINNED_POOL_MIN_SIZE;
}

static struct plan leave_to_driver(enum pass_reason reason)
{
    return (struct plan){.method = METHOD_DRIVER, .reason = reason};
}

static struct plan stage(enum method method, size_t head_bytes)
{
    return (struct plan){.method = method, .reason = PASS_NONE, .head_bytes = head_bytes};
}

static bool must_not_wait(const struct transfer *transfer)
{
    return transfer->direction == DIRECTION_UPLOAD && transfer->is_async &&
           transfer->bytes <= DRIVER_BUFFER_BYTES;
}

static bool has_fresh_destination(const struct transfer *transfer)
{
    return transfer->direction == DIRECTION_DOWNLOAD && !transfer->is_pitched &&
           fresh_lacks_pages(as_pointer(transfer->host.base), transfer->bytes);
}

/* The copy will run on an idle stream, so only its speed matters, and the governor knows that. */
static struct plan plan_by_speed(const struct transfer *transfer, bool waits_first)
{
    struct governor *governor = governor_of(transfer->context->device);
    struct copy_kind kind = {.direction = transfer->direction,
                             .bytes = transfer->bytes,
                             .can_split = !transfer->is_pitched,
                             .must_stage = options_get()->threads != OPTION_AUTO,
                             .is_fresh = transfer->is_fresh};
    enum route route = governor_route(governor, &kind);
    struct plan plan = stage(waits_first ? METHOD_WAIT_THEN_STAGE : METHOD_STAGE,
                             route == ROUTE_STAGE_AFTER_SAMPLE ? GOVERNOR_SAMPLE_BYTES : 0);
    if (route == ROUTE_CALIBRATE || route == ROUTE_STEP_ASIDE) {
        plan.method = waits_first ? METHOD_WAIT_THEN_DRIVER : METHOD_DRIVER;
        plan.reason = route == ROUTE_CALIBRATE ? PASS_CALIBRATION : PASS_NO_GAIN;
    }
    plan.leaves_last_dma = must_not_wait(transfer);
    plan.governor = governor;
    plan.kind = kind;
    return plan;
}

/* An upload on a busy stream overlaps the earlier work, unless that work may write the source. */
static struct plan plan_busy_upload(const struct transfer *transfer)
{
    const struct context *context = transfer->context;
    if (must_not_wait(transfer))
        return leave_to_driver(PASS_SMALL_BEHIND_WORK);
    /* How much of a pitched source the driver reads at once is not known. */
    if (transfer->is_pitched)
        return transfer->is_async ? leave_to_driver(PASS_DOUBT) : plan_by_speed(transfer, true);

    /* A synchronous upload must see what the stream's earlier kernels lead to. Reading early is
     * safe only if no kernel can write pageable memory (HMM), or be waiting on a flag in pinned
     * memory that another thread raises after filling the source. */
    bool kernels_matter =
        !transfer->is_async && (context->kernels_reach_host || host_writers_may_await_host());
    if (kernels_matter || host_writers_pending(context->handle)) {
        stats_engine_event(ENGINE_READ_DEFERRED, transfer->bytes);
        return transfer->is_async ? stage(METHOD_HEAD_THEN_WAIT, DRIVER_BUFFER_BYTES)
                                  : plan_by_speed(transfer, true);
    }
    if (options_get()->device_pool_size == 0 || !context->has_memory_pools) {
        stats_engine_event(ENGINE_STAGING_FULL, transfer->bytes);
        return plan_by_speed(transfer, true);
    }
    struct plan plan = stage(METHOD_OVERLAP, 0);
    plan.returns_early = transfer->is_async && options_get()->mode == MODE_EAGER;
    return plan;
}

static bool ask_if_busy(const struct transfer *transfer, bool *is_busy, enum pass_reason *failure)
{
    *failure = PASS_CAPTURE;
    if (!captures_hold_off(transfer->context->handle))
        return false;
    *failure = PASS_DOUBT;
    CUresult result = dma_stream_is_busy(transfer->stream, is_busy);
    captures_allow(transfer->context->handle);
    return result == CUDA_SUCCESS;
}

/* Whether the stream goes idle in a moment, as it does behind the batch's other uploads. */
static bool drains_soon(const struct transfer *transfer)
{
    uint64_t deadline_ns = clock_now_ns() + LONGEST_DRAIN_NS;
    bool is_busy;
    enum pass_reason unused;
    for (; ask_if_busy(transfer, &is_busy, &unused); thread_nap())
        if (!is_busy || clock_now_ns() >= deadline_ns)
            return !is_busy;
    return false;
}

/* A loader's batch that no queued kernel can write. METHOD_DRIVER: that is of no use here. */
static struct plan plan_offered(const struct transfer *transfer)
{
    struct plan plan = leave_to_driver(transfer->is_pinned ? PASS_PINNED : PASS_NONE);
    bool is_busy;
    enum pass_reason unused;
    if (!transfer->context->has_memory_pools || host_writers_pending(transfer->context->handle) ||
        !ask_if_busy(transfer, &is_busy, &unused))
        return plan;
    if (transfer->is_pinned && is_busy && offers_is_worth_a_wait(transfer))
        is_busy = !drains_soon(transfer);
    uint64_t tag = offers_prove(transfer, is_busy);
    /* The driver reads a pinned source only after the stream's earlier work. Until that has ended,
     * the program may still fill the source, as while a kernel waits for its flag. */
    if (!tag || (transfer->is_pinned && is_busy))
        return plan;
    plan.method = METHOD_FROM_AHEAD;
    plan.offer_tag = tag;
    plan.returns_early =
        transfer->is_pinned || must_not_wait(transfer) || options_get()->mode == MODE_EAGER;
    return plan;
}

/* Between own_calls_begin and own_calls_end. */
static struct plan plan_in_context(const struct transfer *transfer, bool is_offered)
{
    const struct context *context = transfer->context;
    if (!context)
        return leave_to_driver(PASS_DOUBT);
    if (context->has_failed)
        return leave_to_driver(PASS_FAILED);
    if (context->is_coherent)
        return leave_to_driver(PASS_COHERENT);

    struct plan offered = is_offered ? plan_offered(transfer) : leave_to_driver(PASS_NONE);
    if (offered.method != METHOD_DRIVER || transfer->is_pinned)
        return offered;

    /* First, or another thread's staged copy would make the stream look busy. */
    turns_take(&context->pool->turns, transfer->turn, transfer->bytes);
    bool is_busy;
    enum pass_reason failure;
    if (!ask_if_busy(transfer, &is_busy, &failure))
        return leave_to_driver(failure);
    if (is_busy && transfer->direction == DIRECTION_UPLOAD)
        return plan_busy_upload(transfer);
    return plan_by_speed(transfer, is_busy);
}

/* What in the process, the call's arguments or the options forbids staging. With PASS_NONE,
 * `context` is the current one. */
static enum pass_reason find_obstacle(const struct copy_call *call, struct transfer *transfer,
                                      bool is_offered, CUcontext *context)
{
    if (exit_has_begun())
        return PASS_EXITING;
    if (captures_any())
        return PASS_CAPTURE;
    if (call->is_irregular)
        return PASS_DOUBT;
    if (driver.cuCtxGetCurrent(context) != CUDA_SUCCESS || !*context)
        return PASS_NO_CONTEXT;

    enum pass_reason reason = eligibility_check_host(transfer);
    transfer->is_pinned = is_offered && reason == PASS_PINNED;
    if (reason != PASS_NONE && !transfer->is_pinned)
        return reason;
    if (flags_has_green_contexts())
        return PASS_GREEN_CONTEXT;
    reason = eligibility_check_device(transfer, *context);
    if (reason != PASS_NONE)
        return reason;
    if (!eligibility_owns_stream(*context, transfer->stream))
        return PASS_DOUBT;

    if (options_get()->mode == MODE_OBSERVE)
        return PASS_OBSERVE;
    if (options_get()->pool_size < PINNED_POOL_MIN_SIZE)
        return PASS_POOL_OFF;
    return transfer->direction == DIRECTION_DOWNLOAD && skips_downloads ? PASS_NO_GAIN : PASS_NONE;
}

/* The others wait for their stream first, or are the driver's own affair. */
static bool starts_in_its_turn(const struct plan *plan)
{
    return plan->method == METHOD_STAGE || plan->method == METHOD_OVERLAP ||
           (plan->method == METHOD_DRIVER && plan->reason == PASS_CALIBRATION);
}

static struct plan plan_large_copy(const struct copy_call *call, struct transfer *transfer)
{
    CUcontext handle = NULL;
    bool is_offered = offers_cover(transfer);
    enum pass_reason reason = find_obstacle(call, transfer, is_offered, &handle);
    if (reason != PASS_NONE)
        return leave_to_driver(reason);
    struct own_calls own_calls;
    if (!own_calls_begin(&own_calls, NULL))
        return leave_to_driver(PASS_DOUBT);
    transfer->context = context_get(handle);
    transfer->is_fresh = has_fresh_destination(transfer);
    struct plan plan = plan_in_context(transfer, is_offered);
    own_calls_end(&own_calls);
    if (!starts_in_its_turn(&plan))
        turns_leave(transfer->turn);
    return plan;
}

struct plan plan_copy(const struct copy_call *call, struct transfer *transfer)
{
    if (transfer->bytes < plan_min_copy)
        return leave_to_driver(PASS_SMALL);
    struct plan plan = plan_large_copy(call, transfer);
    if (transfer->is_pinned) /* the report counts it as that, whichever way it goes */
        plan.reason = PASS_PINNED;
    return plan;
}
