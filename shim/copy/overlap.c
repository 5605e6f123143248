#include "copy/overlap.h"

#include "common/invariant.h"
#include "copy/dma.h"
#include "copy/hazards/captures.h"
#include "copy/pools/context.h"
#include "driver/driver.h"
#include "stats/stats.h"

static CUresult return_blocks(struct overlap *overlap, CUstream stream)
{
    struct device_pool *device_pool = &overlap->transfer->context->device_pool;
    CUresult first_error = CUDA_SUCCESS;
    for (size_t i = 0; i < overlap->block_count; i++) {
        CUresult result = device_pool_return(device_pool, overlap->blocks[i], stream);
        if (first_error == CUDA_SUCCESS)
            first_error = result;
    }
    overlap->block_count = 0;
    overlap->is_open = false;
    return first_error;
}

void overlap_abandon(struct overlap *overlap)
{
    struct context *context = overlap->transfer->context;
    overlap->is_open = false;
    if (overlap->block_count == 0)
        return;
    if (driver.cuStreamSynchronize(context->device_pool.side_stream) != CUDA_SUCCESS)
        context->pool->stray_dma_of = context->handle;
    return_blocks(overlap, context->device_pool.side_stream);
}

CUresult overlap_close(struct overlap *overlap)
{
    const struct transfer *transfer = overlap->transfer;
    struct device_pool *device_pool = &transfer->context->device_pool;
    overlap->is_open &= overlap->is_ahead;
    if (overlap->block_count == 0 || overlap->is_ahead)
        return CUDA_SUCCESS;

    CUevent filled = overlap->blocks[0]->drained; /* unused until the block is returned */
    CUresult result = driver.cuEventRecord(filled, device_pool->side_stream);
    if (result == CUDA_SUCCESS)
        result = driver.cuStreamWaitEvent(transfer->stream, filled, 0);
    if (result != CUDA_SUCCESS) {
        overlap_abandon(overlap);
        return result;
    }
    for (size_t i = 0; i < overlap->block_count && result == CUDA_SUCCESS; i++) {
        size_t offset = i * device_pool->block_size;
        result = driver.cuMemcpyDtoDAsync_v2(
            transfer->device.base + offset, overlap->blocks[i]->address,
            min_u64(device_pool->block_size, overlap->bytes - offset), transfer->stream);
    }
    CUresult returned = return_blocks(overlap, transfer->stream);
    if (result == CUDA_SUCCESS)
        stats_engine_event(ENGINE_OVERLAPPED, overlap->bytes);
    return result == CUDA_SUCCESS ? returned : result;
}

/* Takes another block, or marks the overlap full; closes it instead if the stream has gone idle. */
static CUresult extend(struct overlap *overlap)
{
    const struct transfer *transfer = overlap->transfer;
    bool is_busy = true;
    if (overlap->block_count > 0 && !overlap->is_ahead &&
        captures_hold_off(transfer->context->handle)) {
        CUresult result = dma_stream_is_busy(transfer->stream, &is_busy);
        captures_allow(transfer->context->handle);
        if (result != CUDA_SUCCESS)
            return result;
    }
    if (!is_busy)
        return overlap_close(overlap);

    struct device_block *block =
        device_pool_claim(&transfer->context->device_pool, transfer->context->device);
    if (block) {
        INVARIANT(overlap->block_count < DEVICE_POOL_MAX_BLOCKS);
        overlap->blocks[overlap->block_count++] = block;
        return CUDA_SUCCESS;
    }
    stats_engine_event(ENGINE_STAGING_FULL, transfer->bytes - overlap->bytes);
    overlap->is_full = true;
    return CUDA_SUCCESS;
}

bool overlap_has_block(struct overlap *overlap)
{
    if (overlap->block_count == 0)
        extend(overlap);
    return overlap->block_count > 0;
}

CUresult overlap_queue(struct overlap *overlap, const char *packed, size_t bytes, size_t *sent)
{
    struct device_pool *device_pool = &overlap->transfer->context->device_pool;
    CUresult result = CUDA_SUCCESS;
    *sent = 0;
    while (*sent < bytes && overlap->is_open && !overlap->is_full && result == CUDA_SUCCESS) {
        size_t space = overlap->block_count
                           ? overlap->block_count * device_pool->block_size - overlap->bytes
                           : 0;
        if (space == 0) {
            result = extend(overlap);
            continue;
        }
        size_t piece = min_u64(space, bytes - *sent);
        CUdeviceptr block = overlap->blocks[overlap->block_count - 1]->address;
        result = driver.cuMemcpyHtoDAsync_v2(block + device_pool->block_size - space,
                                             packed + *sent, piece, device_pool->side_stream);
        overlap->bytes += piece;
        *sent += piece;
    }
    return result;
}
