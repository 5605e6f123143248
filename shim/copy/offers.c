#include "copy/offers.h"

#include "copy/hazards/untouched.h"
#include "copy/pools/context.h"
#include "driver/driver.h"
#include "stats/stats.h"

struct lock offers_lock = LOCK_INITIALIZER(LOCK_OFFERS);
struct offer *offers;
_Atomic uint64_t offers_period, offers_sharings;
THREAD_LOCAL uint64_t offers_threads_work;

void offers_check_destination(uint64_t address)
{
    lock_take(&offers_lock);
    for (const struct offer *offer = offers; offer; offer = offer->next)
        for (size_t i = 0; offer->period == offers_period && i < offer->range_count; i++)
            if (address - offer->ranges[i].start < offer->ranges[i].bytes)
                offers_note_work();
    lock_release(&offers_lock);
}

bool offers_is_private(const struct offer *offer)
{
    return offer->sharings == offers_sharings && !offer->is_refilled;
}

void offers_release_blocks(struct offer *offer)
{
    if (!offer->context)
        return;
    device_pool_untag(&offer->context->device_pool, offer->tag);
    context_put(offer->context);
    offer->context = NULL;
}

/* The offer of this period that holds the upload's whole source, and its range. */
static struct offer *find(const struct transfer *transfer, const struct offer_range **found)
{
    uint64_t start = transfer->host.base;
    for (struct offer *offer = offers; offer; offer = offer->next) {
        for (size_t i = 0; offer->period == offers_period && i < offer->range_count; i++) {
            *found = &offer->ranges[i];
            if (start >= (*found)->start && transfer->bytes <= (*found)->bytes &&
                start - (*found)->start <= (*found)->bytes - transfer->bytes)
                return offer;
        }
    }
    return NULL;
}

bool offers_cover(const struct transfer *transfer)
{
    /* A synchronous upload must see what the stream's earlier work leads to. */
    if (!(offers_period & 1) || transfer->direction != DIRECTION_UPLOAD || !transfer->is_async ||
        transfer->is_pitched)
        return false;
    const struct offer_range *range;
    lock_take(&offers_lock);
    bool is_covered = find(transfer, &range) != NULL;
    lock_release(&offers_lock);
    return is_covered;
}

/* Whether the range was uploaded ahead to this upload's context. Not while OFFER_UPLOADING. */
static bool has_gone_ahead(const struct offer *offer, const struct offer_range *range,
                           const struct transfer *transfer)
{
    return offer->context == transfer->context && range->end_in_blocks;
}

bool offers_is_worth_a_wait(const struct transfer *transfer)
{
    const struct offer_range *range;
    lock_take(&offers_lock);
    const struct offer *offer = find(transfer, &range);
    bool is_worth = offer && offer->state == OFFER_UPLOADED &&
                    has_gone_ahead(offer, range, transfer) && !offer->has_missed;
    lock_release(&offers_lock);
    return is_worth;
}

uint64_t offers_prove(const struct transfer *transfer, bool is_stream_busy)
{
    const struct offer_range *range;
    struct offer *offer;
    lock_take(&offers_lock);
    while ((offer = find(transfer, &range)) && offer->state == OFFER_UPLOADING) {
        lock_release(&offers_lock); /* it only copies on the host, and on the side stream */
        thread_nap();
        lock_take(&offers_lock);
    }
    enum untouched_answer answer = TOUCHED;
    if (offer) {
        /* Going ahead gains only on an idle stream. The batch's first upload tells. */
        if (!offer->was_asked_for) {
            offer->was_behind_work =
                is_stream_busy && transfer->is_pinned && transfer->stream == CU_STREAM_LEGACY;
            offer->next_target =
                is_stream_busy && !offer->was_behind_work ? NULL : transfer->context->handle;
        }
        offer->was_asked_for = true;
        bool went_ahead = has_gone_ahead(offer, range, transfer);
        if (went_ahead && offers_is_private(offer))
            answer = untouched_since(transfer->host.base, transfer->bytes, offer->faults);
        offer->was_in_doubt |= answer == UNTOUCHED_IN_DOUBT;
        offer->has_missed |= went_ahead && (is_stream_busy || answer != UNTOUCHED);
    }
    uint64_t tag = answer == UNTOUCHED ? offer->tag : 0;
    lock_release(&offers_lock);
    return tag;
}

static CUresult copy_from_blocks(const struct offer *offer, size_t offset,
                                 const struct transfer *transfer)
{
    struct device_pool *pool = &transfer->context->device_pool;
    CUresult result = CUDA_SUCCESS;
    for (size_t done = 0; done < transfer->bytes && result == CUDA_SUCCESS;) {
        struct device_block *block = offer->blocks[(offset + done) / pool->block_size];
        size_t within = (offset + done) % pool->block_size;
        size_t piece = min_u64(transfer->bytes - done, pool->block_size - within);
        if (!device_pool_claim_tagged(pool, block, offer->tag, transfer->stream))
            return CUDA_ERROR_NOT_READY;
        result = driver.cuStreamWaitEvent(transfer->stream, block->drained, 0);
        bool has_waited = result == CUDA_SUCCESS;
        if (has_waited)
            result = driver.cuMemcpyDtoDAsync_v2(transfer->device.base + done,
                                                 block->address + within, piece, transfer->stream);
        CUresult returned = device_pool_return(pool, block, has_waited ? transfer->stream : NULL);
        result = result == CUDA_SUCCESS ? returned : result;
        done += piece;
    }
    return result;
}

CUresult offers_deliver(const struct transfer *transfer, uint64_t tag)
{
    const struct offer_range *range;
    CUresult result = CUDA_ERROR_NOT_READY;
    lock_take(&offers_lock);
    struct offer *offer = find(transfer, &range);
    if (offer && offer->tag == tag && offer->context)
        result = copy_from_blocks(
            offer, range->end_in_blocks - range->bytes + (transfer->host.base - range->start),
            transfer);
    if (result == CUDA_SUCCESS) {
        offer->used_bytes += transfer->bytes;
        stats_engine_event(ENGINE_AHEAD, transfer->bytes);
    }
    lock_release(&offers_lock);
    return result;
}
