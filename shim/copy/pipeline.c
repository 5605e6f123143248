#include "copy/pipeline.h"

#include "common/clock.h"
#include "common/lock.h"
#include "common/log.h"
#include "common/options.h"
#include "common/thread.h"
#include "copy/chunking.h"
#include "copy/dma.h"
#include "copy/pools/context.h"
#include "copy/workers/fresh.h"
#include "driver/driver.h"
#include "driver/own_calls.h"

/* With this many DMAs queued the link stays busy, so copied items can gather into larger DMAs. */
#define ENOUGH_IN_FLIGHT 2
#define DOWNLOADS_IN_FLIGHT 4
/* With this many workers the program's thread stops copying items itself: being late with the next
 * DMA would lose more than its copying gains. */
#define ENOUGH_WORKERS 6
#define HELP_AFTER_NS (10 * NS_PER_US)
#define SLEEP_AFTER_NS (300 * NS_PER_US)

/* Each counter is a number of items from the start. */
struct pipeline {
    const struct transfer *transfer;
    struct lane *lane;
    struct chunking chunking;
    size_t opened;    /* to the workers */
    size_t copied;    /* by the workers, without a gap */
    size_t queued;    /* for DMA */
    size_t completed; /* their DMA is over */
    size_t dmas_queued;
    size_t dmas_completed;
    size_t dma_ends[CONTEXT_DMA_EVENTS];
    uint64_t stalled_since_ns; /* 0: moving */
    uint64_t began_ns;
    uint64_t napped_ns;
};

static void begin(struct pipeline *pipeline, const struct transfer *transfer, size_t start)
{
    struct pinned_pool *pool = transfer->context->pool;
    INVARIANT(lock_is_held(LOCK_PINNED_POOL) && start < transfer->bytes);
    *pipeline = (struct pipeline){
        .transfer = transfer,
        .lane = &pool->workers.lanes[LANE_RING],
        .began_ns = clock_now_ns(),
        .chunking = chunking_choose(transfer, start, &pool->ring, options_get()->chunk_size,
                                    pinned_pool_fair_workers(pool)),
    };
    struct job *job = &pipeline->chunking.job;
    if (transfer->is_fresh)
        job->is_fresh = fresh_prepare(pipeline->lane, as_pointer(transfer->host.base),
                                      transfer->bytes, job->helpers);
    log_debug("staging %zu bytes in %zu items through a %s ring, with %u workers", job->bytes,
              pipeline->chunking.items, pipeline->chunking.is_cached ? "cached" : "streamed",
              job->helpers);
    lane_begin(pipeline->lane, job);
}

static size_t in_flight(const struct pipeline *pipeline)
{
    return pipeline->dmas_queued - pipeline->dmas_completed;
}

static CUevent dma_event(const struct pipeline *pipeline, size_t dma)
{
    return pipeline->transfer->context->dma_events[dma % CONTEXT_DMA_EVENTS];
}

static void open_items(struct pipeline *pipeline, size_t count)
{
    count = min_u64(count, pipeline->chunking.items);
    if (count > pipeline->opened) {
        pipeline->opened = count;
        lane_open(pipeline->lane, count);
    }
}

static CUresult count_copied(struct pipeline *pipeline)
{
    while (pipeline->copied < pipeline->opened &&
           lane_has_finished(pipeline->lane, pipeline->copied)) {
        turns_note_progress(pipeline->transfer->turn);
        pipeline->copied++;
        pipeline->stalled_since_ns = 0;
    }
    return pipeline->lane->is_refused ? PIPELINE_REFUSED : CUDA_SUCCESS;
}

static CUresult complete_oldest(struct pipeline *pipeline, cuEventQuery_fn *check)
{
    CUresult result = check(dma_event(pipeline, pipeline->dmas_completed));
    if (result == CUDA_SUCCESS) {
        pipeline->completed = pipeline->dma_ends[pipeline->dmas_completed++ % CONTEXT_DMA_EVENTS];
        pipeline->stalled_since_ns = 0;
    }
    return result;
}

static CUresult count_completed(struct pipeline *pipeline)
{
    CUresult result = CUDA_SUCCESS;
    while (result == CUDA_SUCCESS && in_flight(pipeline) > 0)
        result = complete_oldest(pipeline, driver.cuEventQuery);
    return result == CUDA_ERROR_NOT_READY ? CUDA_SUCCESS : result;
}

/* The items that the next DMA can cover: it cannot wrap around the ring. */
static size_t largest_dma(const struct pipeline *pipeline)
{
    const struct chunking *chunking = &pipeline->chunking;
    size_t before_wrap = chunking->job.slots - pipeline->queued % chunking->job.slots;
    return min_u64(min_u64(chunking->max_dma, before_wrap), chunking->items - pipeline->queued);
}

/* `overlap` is NULL for a download. */
static CUresult queue_dma(struct pipeline *pipeline, size_t items, struct overlap *overlap)
{
    /* A DMA reads only items that are copied, and writes only slots that have been emptied. */
    INVARIANT(pipeline->queued + items <=
              pipeline->copied + (overlap ? 0 : pipeline->chunking.job.slots));
    INVARIANT(items > 0 && in_flight(pipeline) < CONTEXT_DMA_EVENTS);
    const struct job *job = &pipeline->chunking.job;
    const struct transfer *transfer = pipeline->transfer;
    size_t offset = pipeline->queued * job->item_size;
    size_t bytes = min_u64(items * job->item_size, job->bytes - offset);
    char *packed = job->ring + pipeline->queued % job->slots * job->item_size;

    size_t sent = 0;
    CUresult result = overlap ? overlap_queue(overlap, packed, bytes, &sent) : CUDA_SUCCESS;
    if (overlap && overlap->is_full)
        bytes = sent;
    if (bytes == 0)
        return result;
    /* If the overlap closed midway, the program's stream waits for the side stream, so an event on
     * the former covers both parts. */
    CUstream stream = sent == bytes ? transfer->context->device_pool.side_stream : transfer->stream;
    if (result == CUDA_SUCCESS && sent < bytes)
        result = dma_queue(transfer, job->start + offset + sent, packed + sent, bytes - sent);
    if (result == CUDA_SUCCESS)
        result = driver.cuEventRecord(dma_event(pipeline, pipeline->dmas_queued), stream);

    turns_note_progress(transfer->turn);
    pipeline->queued += items;
    pipeline->dma_ends[pipeline->dmas_queued++ % CONTEXT_DMA_EVENTS] = pipeline->queued;
    pipeline->stalled_since_ns = 0;
    return result;
}

/* A worker that takes this long is faulting pages in, or needs this core. */
static void wait_for_worker(struct pipeline *pipeline)
{
    uint64_t start = clock_now_ns();
    thread_nap();
    pipeline->napped_ns += clock_now_ns() - start;
}

/* There is no DMA to queue: copy an item, spin, or sleep. */
static CUresult help_or_wait(struct pipeline *pipeline)
{
    bool has_few_workers = pipeline->lane->joined < ENOUGH_WORKERS;
    if (has_few_workers && lane_help(pipeline->lane))
        return CUDA_SUCCESS;
    uint64_t now = clock_now_ns();
    if (!pipeline->stalled_since_ns)
        pipeline->stalled_since_ns = now;
    uint64_t stalled = now - pipeline->stalled_since_ns;
    if (stalled > HELP_AFTER_NS && in_flight(pipeline) == 0 && lane_help(pipeline->lane))
        return CUDA_SUCCESS;

    if (stalled < SLEEP_AFTER_NS)
        cpu_relax();
    else if (pipeline->copied == pipeline->opened && in_flight(pipeline) > 0)
        return complete_oldest(pipeline, driver.cuEventSynchronize);
    else if (!lane_help(pipeline->lane))
        wait_for_worker(pipeline);
    return CUDA_SUCCESS;
}

static CUresult end(struct pipeline *pipeline, CUresult result)
{
    struct context *context = pipeline->transfer->context;
    lane_end(pipeline->lane, pipeline->copied);
    chunking_note_stalls(&pipeline->chunking, &context->pool->ring, pipeline->napped_ns,
                         clock_now_ns() - pipeline->began_ns);
    if (result == CUDA_SUCCESS)
        return result;
    /* Nobody may reuse the ring under a DMA that is still queued. */
    if (result == PIPELINE_REFUSED &&
        (in_flight(pipeline) == 0 ||
         driver.cuEventSynchronize(dma_event(pipeline, pipeline->dmas_queued - 1)) == CUDA_SUCCESS))
        return result;
    if (driver.cuStreamSynchronize(pipeline->transfer->stream) != CUDA_SUCCESS)
        context->pool->stray_dma_of = context->handle;
    return result;
}

/* The items to upload now, or 0. */
static size_t next_upload(const struct pipeline *pipeline)
{
    size_t largest = largest_dma(pipeline);
    size_t ready = min_u64(pipeline->copied - pipeline->queued, largest);
    if (in_flight(pipeline) == CONTEXT_DMA_EVENTS)
        return 0;
    if (ready == largest)
        return ready;
    return in_flight(pipeline) < ENOUGH_IN_FLIGHT && ready >= pipeline->chunking.min_dma ? ready
                                                                                         : 0;
}

CUresult pipeline_upload(const struct transfer *transfer, size_t start, struct overlap *overlap,
                         bool leaves_last_dma)
{
    struct pipeline pipeline;
    begin(&pipeline, transfer, start);
    CUresult result = CUDA_SUCCESS;
    while (result == CUDA_SUCCESS && pipeline.queued < pipeline.chunking.items &&
           !overlap->is_full) {
        open_items(&pipeline, pipeline.completed + pipeline.chunking.job.slots);
        result = count_copied(&pipeline);
        if (result != CUDA_SUCCESS)
            break;
        size_t items = next_upload(&pipeline);
        result = items ? queue_dma(&pipeline, items, overlap) : help_or_wait(&pipeline);
        if (result == CUDA_SUCCESS)
            result = count_completed(&pipeline);
    }
    if (result == CUDA_SUCCESS)
        result = overlap_close(overlap);
    else
        overlap_abandon(overlap);

    if (result == CUDA_SUCCESS && in_flight(&pipeline) > 0) {
        CUevent last = dma_event(&pipeline, pipeline.dmas_queued - 1);
        if (leaves_last_dma) {
            transfer->context->pool->last_dma = last;
            transfer->context->pool->last_dma_context = transfer->context->handle;
        } else {
            result = driver.cuEventSynchronize(last);
        }
    }
    return end(&pipeline, result);
}

/* The items to download now, or 0. Small DMAs at first give the workers an early start, and at the
 * end leave them little to do once the link is done. */
static size_t next_download(const struct pipeline *pipeline)
{
    const struct chunking *chunking = &pipeline->chunking;
    size_t ramp = min_u64(pipeline->queued, (chunking->items - pipeline->queued) / 2);
    size_t items = clamp_u64(ramp, chunking->min_dma, largest_dma(pipeline));
    bool has_slots = pipeline->queued + items <= pipeline->copied + chunking->job.slots;
    return has_slots && in_flight(pipeline) < DOWNLOADS_IN_FLIGHT ? items : 0;
}

CUresult pipeline_download(const struct transfer *transfer, size_t start)
{
    struct pipeline pipeline;
    begin(&pipeline, transfer, start);
    CUresult result = queue_dma(&pipeline, next_download(&pipeline), NULL);
    lane_open(pipeline.lane, 0); /* they wake while the first DMA runs */
    while (result == CUDA_SUCCESS && pipeline.copied < pipeline.chunking.items) {
        size_t items = next_download(&pipeline);
        result = items ? queue_dma(&pipeline, items, NULL) : help_or_wait(&pipeline);
        if (result == CUDA_SUCCESS)
            result = count_completed(&pipeline);
        open_items(&pipeline, pipeline.completed);
        if (result == CUDA_SUCCESS)
            result = count_copied(&pipeline);
    }
    return end(&pipeline, result);
}
