#include "copy/execute.h"

#include "common/clock.h"
#include "common/lock.h"
#include "copy/dma.h"
#include "copy/hazards/captures.h"
#include "copy/offers.h"
#include "copy/pipeline.h"
#include "copy/pools/context.h"
#include "driver/driver.h"
#include "driver/own_calls.h"
#include "stats/stats.h"

/* A plan in progress. Its steps return false if the next one must not run. */
struct execution {
    const struct transfer *transfer;
    const struct plan *plan;
    struct outcome outcome;
    CUresult failure; /* of a driver call that feedshim added */
};

static bool check(struct execution *execution, CUresult result)
{
    if (result == PIPELINE_REFUSED) {
        execution->outcome.reason = PASS_DOUBT;
    } else if (result != CUDA_SUCCESS) {
        execution->failure = result;
        execution->outcome.reason = PASS_FAILED;
    }
    return result == CUDA_SUCCESS;
}

/* A stretch in which pageable bytes move, timed for the plan's governor if it has one. */
struct stretch {
    struct governor *governor;
    uint64_t mark;
    uint64_t start_ns;
};

static struct stretch begin_stretch(const struct transfer *transfer)
{
    struct governor *governor = governor_of(transfer->context->device);
    return (struct stretch){governor, governor_enter(governor), clock_now_ns()};
}

/* With `bytes` of 0 nothing is recorded. */
static void end_stretch(const struct stretch *stretch, const struct plan *plan, bool was_staged,
                        size_t bytes)
{
    uint64_t elapsed_ns = clock_now_ns() - stretch->start_ns;
    bool was_alone = governor_leave(stretch->governor, stretch->mark);
    if (!plan->governor || bytes == 0 ||
        (!was_alone && (was_staged || governor_knows_stock(plan->governor, &plan->kind))))
        return;
    governor_record(plan->governor, &plan->kind, was_staged, bytes, elapsed_ns);
    if (was_alone && !was_staged)
        stats_stock_sample(plan->kind.direction, bytes, elapsed_ns);
}

/* The program's own call, for a copy that has a context. */
static CUresult call_driver(const struct copy_call *call, const struct transfer *transfer,
                            const struct plan *plan, bool is_timed)
{
    struct stretch stretch = begin_stretch(transfer);
    CUresult result = call->call_driver(call->packed);
    end_stretch(&stretch, plan, false, is_timed && result == CUDA_SUCCESS ? call->bytes : 0);
    return result;
}

/* Waits for all that a copy on the stream would wait for. Other threads can use the pinned pool
 * meanwhile, as they must: the stream's kernels may be waiting for them. */
static bool wait_for_stream(struct execution *execution)
{
    const struct transfer *transfer = execution->transfer;
    INVARIANT(!lock_is_held(LOCK_PINNED_POOL) && !transfer->turn->held);
    uint64_t start_ns = clock_now_ns();
    /* Only a queued operation takes on the implicit order between legacy and blocking streams. */
    CUresult result = driver.cuEventRecord(transfer->context->marker, transfer->stream);
    if (result == CUDA_SUCCESS)
        result = driver.cuStreamSynchronize(transfer->stream);
    execution->outcome.queue_wait_ns += clock_now_ns() - start_ns;
    return check(execution, result);
}

/* Has the driver copy a part of a linear transfer straight from or to the program's memory. */
static CUresult copy_directly(const struct transfer *transfer, size_t start, size_t end)
{
    INVARIANT(!transfer->is_pitched && start < end && end <= transfer->bytes);
    return dma_queue(transfer, start, as_pointer(transfer->host.base + start), end - start);
}

static bool copy_head(struct execution *execution)
{
    const struct plan *plan = execution->plan;
    if (plan->head_bytes == 0)
        return true;
    struct stretch stretch = begin_stretch(execution->transfer);
    CUresult result = copy_directly(execution->transfer, 0, plan->head_bytes);
    end_stretch(&stretch, plan, false, result == CUDA_SUCCESS ? plan->head_bytes : 0);
    return check(execution, result);
}

static bool stage_with_pool(struct execution *execution, size_t start, struct overlap *overlap)
{
    const struct transfer *transfer = execution->transfer;
    const struct plan *plan = execution->plan;
    struct context *context = transfer->context;
    context->has_used_pool = true;
    execution->outcome.reason = pinned_pool_acquire(context->pool, context->handle);
    if (execution->outcome.reason != PASS_NONE)
        return false;
    struct stretch stretch = begin_stretch(transfer);
    struct overlap closed = {.transfer = transfer};
    if (context->has_failed)
        execution->outcome.reason = PASS_FAILED;
    else if (transfer->direction == DIRECTION_UPLOAD)
        check(execution,
              pipeline_upload(transfer, start, overlap ? overlap : &closed, plan->leaves_last_dma));
    else
        check(execution, pipeline_download(transfer, start));
    pinned_pool_release(context->pool);

    bool is_staged = execution->outcome.reason == PASS_NONE;
    end_stretch(&stretch, plan, true, is_staged ? transfer->bytes - start : 0);
    return is_staged;
}

/* Stages the bytes from `start` on, in the copy's turn and holding the pinned pool. `overlap` may
 * be NULL. */
static bool stage_from(struct execution *execution, size_t start, struct overlap *overlap)
{
    const struct transfer *transfer = execution->transfer;
    uint64_t start_ns = transfer->turn->held ? 0 : clock_now_ns();
    enum turn_answer answer =
        turns_take(&transfer->context->pool->turns, transfer->turn, transfer->bytes - start);
    if (start_ns)
        execution->outcome.queue_wait_ns += clock_now_ns() - start_ns;
    execution->outcome.reason = PASS_POOL_BUSY;
    bool is_staged = answer != TURN_TOO_FAR && stage_with_pool(execution, start, overlap);
    turns_leave(transfer->turn);
    return is_staged;
}

static bool stage_when_idle(struct execution *execution)
{
    return copy_head(execution) && stage_from(execution, execution->plan->head_bytes, NULL);
}

static bool stage_after_head(struct execution *execution)
{
    const struct transfer *transfer = execution->transfer;
    size_t head_bytes = execution->plan->head_bytes;
    if (copy_head(execution) && wait_for_stream(execution) &&
        stage_from(execution, head_bytes, NULL))
        return true;
    /* Unless a call has failed, the driver copies just the rest. The program's own
     * call would read the head again, later than it does without feedshim. */
    if (execution->failure == CUDA_SUCCESS)
        execution->failure = copy_directly(transfer, head_bytes, transfer->bytes);
    return execution->failure == CUDA_SUCCESS;
}

static bool stage_overlapped(struct execution *execution)
{
    const struct transfer *transfer = execution->transfer;
    struct overlap overlap = {.transfer = transfer, .is_open = true};
    if (!stage_from(execution, 0, &overlap))
        return false;
    if (overlap.is_full)
        return wait_for_stream(execution) && stage_from(execution, overlap.bytes, NULL);
    /* The stream went idle midway, and the pipeline has waited for the DMAs queued on it since. */
    if (overlap.bytes < transfer->bytes)
        return true;
    /* The driver would return only after the stream's earlier work, and programs rely on that. */
    if (!execution->plan->returns_early)
        return wait_for_stream(execution);
    stats_engine_event(ENGINE_RETURNED_EARLY, transfer->bytes);
    return true;
}

static bool copy_from_ahead(struct execution *execution)
{
    CUresult result = offers_deliver(execution->transfer, execution->plan->offer_tag);
    if (result == CUDA_ERROR_NOT_READY) {
        execution->outcome.reason = PASS_DOUBT;
        return false;
    }
    return check(execution, result) &&
           (execution->plan->returns_early || wait_for_stream(execution));
}

bool execute_stage_ahead(const struct transfer *transfer, struct overlap *overlap)
{
    struct execution execution = {.transfer = transfer, .plan = &(struct plan){0}};
    return stage_from(&execution, 0, overlap);
}

/* False if the program's own call is still to be made. */
static bool run_method(struct execution *execution)
{
    switch (execution->plan->method) {
    case METHOD_STAGE:
        return stage_when_idle(execution);
    case METHOD_WAIT_THEN_STAGE:
        return wait_for_stream(execution) && stage_when_idle(execution);
    case METHOD_HEAD_THEN_WAIT:
        return stage_after_head(execution);
    case METHOD_OVERLAP:
        return stage_overlapped(execution);
    case METHOD_FROM_AHEAD:
        return copy_from_ahead(execution);
    default:
        INVARIANT(execution->plan->method == METHOD_WAIT_THEN_DRIVER);
        wait_for_stream(execution);
        return false;
    }
}

static struct outcome run_or_fall_back(const struct copy_call *call,
                                       const struct transfer *transfer, const struct plan *plan)
{
    struct own_calls own_calls;
    if (!own_calls_begin(&own_calls, NULL))
        return (struct outcome){.result = call_driver(call, transfer, plan, false),
                                .reason = PASS_DOUBT};
    struct execution execution = {
        .transfer = transfer, .plan = plan, .outcome.reason = plan->reason};
    bool is_done = run_method(&execution);
    own_calls_end(&own_calls);

    struct outcome outcome = execution.outcome;
    if (outcome.reason == PASS_NONE && transfer->is_pitched)
        stats_engine_event(ENGINE_PITCHED, transfer->bytes);
    if (is_done)
        return outcome;
    INVARIANT(outcome.reason != PASS_NONE);
    bool has_failed = execution.failure != CUDA_SUCCESS;
    outcome.result =
        call_driver(call, transfer, plan, plan->method == METHOD_WAIT_THEN_DRIVER && !has_failed);
    if (has_failed && outcome.result != CUDA_SUCCESS) {
        outcome.reason = PASS_DOUBT; /* the program's own error, such as a kernel fault */
    } else if (has_failed) {
        transfer->context->has_failed = true;
        own_calls_warn_failure("stage a copy", execution.failure);
    }
    return outcome;
}

/* Using the legacy stream spoils a graph capture on a blocking stream. The driver's own copy is one
 * call, which a capture must wait for; a staged copy is many, so it makes captures wait likewise.
 */
static struct outcome run_between_captures(const struct copy_call *call,
                                           const struct transfer *transfer, const struct plan *plan)
{
    if (transfer->stream != CU_STREAM_LEGACY)
        return run_or_fall_back(call, transfer, plan);
    if (!captures_hold_off(transfer->context->handle))
        return (struct outcome){.result = call_driver(call, transfer, plan, false),
                                .reason = PASS_CAPTURE};
    struct outcome outcome = run_or_fall_back(call, transfer, plan);
    captures_allow(transfer->context->handle);
    return outcome;
}

struct outcome execute_copy(const struct copy_call *call, const struct transfer *transfer,
                            const struct plan *plan)
{
    if (plan->method != METHOD_DRIVER)
        return run_between_captures(call, transfer, plan);
    CUresult result = transfer->context && !transfer->is_pinned
                          ? call_driver(call, transfer, plan, true)
                          : call->call_driver(call->packed);
    return (struct outcome){.result = result, .reason = plan->reason};
}
