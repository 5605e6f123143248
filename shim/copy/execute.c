#include "copy/execute.h"

#include "common/clock.h"
#include "common/hot.h"
#include "common/options.h"
#include "copy/batches/alias.h"
#include "copy/bypass.h"
#include "copy/dma.h"
#include "copy/hazards/captures.h"
#include "copy/hazards/host_writers.h"
#include "copy/pipeline.h"
#include "copy/pools/context.h"
#include "driver/driver.h"
#include "stats/stats.h"

/* The driver reads this much of an async upload at once, and waits for the stream only if there is
 * more. A program may rely on either. */
#define DRIVER_BUFFER_BYTES (2 * MIB)

static bool must_not_wait(const struct transfer *transfer)
{
    return transfer->direction == DIRECTION_UPLOAD && transfer->is_async &&
           transfer->bytes <= DRIVER_BUFFER_BYTES;
}

HOT bool stage_may_overlap(const struct transfer *transfer)
{
    return transfer->direction == DIRECTION_UPLOAD && !must_not_wait(transfer);
}

static enum pass_reason plan_busy_upload(const struct transfer *transfer, struct plan *plan)
{
    const struct context *context = transfer->context;
    if (must_not_wait(transfer))
        return PASS_SMALL_BEHIND_WORK;
    /* How much of a pitched source the driver reads at once is not known. */
    if (transfer->is_pitched)
        return transfer->is_async ? PASS_DOUBT : PASS_NONE;

    /* A synchronous upload promises to read after the earlier work, so it is held to more. */
    bool kernels_matter =
        !transfer->is_async && (context->kernels_reach_host || host_writers_may_await_host());
    if (kernels_matter || host_writers_pending(context->handle)) {
        plan->head_bytes = transfer->is_async ? DRIVER_BUFFER_BYTES : 0;
        stats_engine_event(ENGINE_READ_DEFERRED, transfer->bytes);
    } else if (options_get()->device_pool_size == 0 || !context->has_memory_pools) {
        stats_engine_event(ENGINE_STAGING_FULL, transfer->bytes);
    } else {
        plan->reads_ahead = true;
    }
    return PASS_NONE;
}

static enum pass_reason plan_idle(const struct transfer *transfer, struct plan *plan)
{
    enum route route = governor_route(&transfer->context->governor, &plan->kind);
    if (route == ROUTE_STAGE_AFTER_SAMPLE)
        plan->head_bytes = GOVERNOR_SAMPLE_BYTES;
    if (route != ROUTE_CALIBRATE && route != ROUTE_STEP_ASIDE)
        return PASS_NONE;
    plan->times_stock = true;
    if (route == ROUTE_CALIBRATE)
        return PASS_CALIBRATION;
    bypass_note_no_gain();
    return PASS_NO_GAIN;
}

enum pass_reason stage_plan(struct transfer *transfer, struct plan *plan)
{
    *plan = (struct plan){.kind = {.direction = transfer->direction,
                                   .bytes = transfer->bytes,
                                   .can_split = !transfer->is_pitched,
                                   .must_stage = options_get()->threads != OPTION_AUTO}};
    if (!captures_hold_off(transfer->context->handle))
        return PASS_CAPTURE;
    CUresult result = overlap_stream_is_busy(transfer->stream, &plan->is_busy);
    captures_allow(transfer->context->handle);
    if (result != CUDA_SUCCESS)
        return PASS_DOUBT;
    if (!plan->is_busy)
        return plan_idle(transfer, plan);
    return transfer->direction == DIRECTION_UPLOAD ? plan_busy_upload(transfer, plan) : PASS_NONE;
}

void stage_record_stock(struct transfer *transfer, const struct plan *plan, size_t bytes,
                        uint64_t elapsed_ns)
{
    governor_record(&transfer->context->governor, &plan->kind, false, bytes, elapsed_ns);
    stats_stock_sample(transfer->direction, bytes, elapsed_ns);
}

static CUresult copy_head(struct transfer *transfer, const struct plan *plan)
{
    uint64_t start = clock_now_ns();
    CUresult result = dma_queue(transfer, 0, as_pointer(transfer->host.base), plan->head_bytes);
    if (result == CUDA_SUCCESS && !plan->is_busy)
        stage_record_stock(transfer, plan, plan->head_bytes, clock_now_ns() - start);
    return result;
}

static CUresult upload(struct transfer *transfer, size_t start, struct overlap *overlap)
{
    uint64_t source = transfer->host.base;
    struct alias *alias =
        transfer->is_pitched ? NULL : alias_open(&transfer->host.base, transfer->bytes);
    transfer->is_aliased = alias != NULL;
    CUresult result = pipeline_upload(transfer, start, overlap, must_not_wait(transfer));
    transfer->host.base = source;
    if (alias)
        alias_close(alias);
    return result;
}

/* Moves the bytes from `start` on, holding the pool meanwhile. */
static enum pass_reason pump(struct transfer *transfer, const struct plan *plan, size_t start,
                             struct overlap *overlap, CUresult *failure)
{
    struct context *context = transfer->context;
    context->has_used_pool = true;
    enum pass_reason reason = pinned_pool_acquire(context->pool, context->handle);
    if (reason != PASS_NONE)
        return reason;
    uint64_t start_ns = clock_now_ns();
    if (context->has_failed)
        reason = PASS_FAILED;
    else if (transfer->direction == DIRECTION_UPLOAD)
        *failure = upload(transfer, start, overlap);
    else
        *failure = pipeline_download(transfer, start);
    pinned_pool_release(context->pool);
    if (reason != PASS_NONE || *failure != CUDA_SUCCESS)
        return PASS_FAILED;
    if (!plan->is_busy)
        governor_record(&context->governor, &plan->kind, true, transfer->bytes - start,
                        clock_now_ns() - start_ns);
    return PASS_NONE;
}

/* The driver would return only after the stream's earlier work, and programs lean on that. */
static CUresult catch_up(struct transfer *transfer)
{
    if (!transfer->is_async || options_get()->mode != MODE_EAGER)
        return dma_wait_for_stream(transfer);
    stats_engine_event(ENGINE_RETURNED_EARLY, transfer->bytes);
    return CUDA_SUCCESS;
}

/* Comes before holding the pool, so that other threads can use it during the wait. */
static enum pass_reason prepare(struct transfer *transfer, struct plan *plan, CUresult *failure)
{
    bool must_wait = plan->is_busy && !plan->reads_ahead;
    if (must_wait && !plan->head_bytes) {
        *failure = dma_wait_for_stream(transfer);
        plan->is_busy = must_wait = false;
        enum pass_reason reason =
            *failure == CUDA_SUCCESS ? plan_idle(transfer, plan) : PASS_FAILED;
        if (reason != PASS_NONE)
            return reason;
    }
    *failure = plan->head_bytes ? copy_head(transfer, plan) : CUDA_SUCCESS;
    if (*failure == CUDA_SUCCESS && must_wait)
        *failure = dma_wait_for_stream(transfer);
    return *failure == CUDA_SUCCESS ? PASS_NONE : PASS_FAILED;
}

enum pass_reason stage_run(struct transfer *transfer, struct plan *plan, CUresult *failure)
{
    struct overlap overlap = {.transfer = transfer, .is_open = plan->reads_ahead};
    enum pass_reason reason = prepare(transfer, plan, failure);
    if (reason == PASS_NONE)
        reason = pump(transfer, plan, plan->head_bytes, &overlap, failure);
    if (reason == PASS_NONE && overlap.is_full) {
        struct overlap none = {.transfer = transfer};
        *failure = dma_wait_for_stream(transfer);
        if (*failure == CUDA_SUCCESS)
            reason = pump(transfer, plan, overlap.bytes, &none, failure);
    } else if (reason == PASS_NONE && overlap.bytes == transfer->bytes) {
        /* Had any of it gone the direct way, the pipeline would have waited for that. */
        *failure = catch_up(transfer);
    }
    if (*failure != CUDA_SUCCESS)
        return PASS_FAILED;

    if (reason != PASS_NONE && plan->is_busy && plan->head_bytes) {
        /* Repeating the head now would read it later than the driver does. */
        char *rest = as_pointer(transfer->host.base + plan->head_bytes);
        *failure = dma_queue(transfer, plan->head_bytes, rest, transfer->bytes - plan->head_bytes);
        transfer->is_done = *failure == CUDA_SUCCESS;
    }
    if (reason == PASS_NONE && transfer->is_pitched)
        stats_engine_event(ENGINE_PITCHED, transfer->bytes);
    transfer->is_done |= reason == PASS_NONE;
    return reason;
}
