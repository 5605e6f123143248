#include "copy/chunking.h"

#include "common/options.h"

#define MIN_ITEM (64 * KIB)
/* Larger items keep workers that fault pages in out of each other's way. */
#define MAX_ITEM (256 * KIB)
#define ITEMS_BEFORE_GROWING 128
#define MIN_SLOTS 8
#define BYTES_PER_WORKER (128 * KIB)
/* Each DMA leaves the link idle for some microseconds, so large ones are better. A download's are
 * smaller, since the workers cannot start on a DMA's bytes until it is complete. */
#define MIN_DMA (512 * KIB)
#define MAX_UPLOAD_DMA (16 * MIB)
#define MAX_DOWNLOAD_DMA (4 * MIB)
/* More workers would only wait for the memory bus. */
#define MAX_STREAMING_WORKERS 12

/* A streamed upload crosses the memory bus three times, which slows its own DMA. Through a ring
 * that stays in the shared cache it crosses once; but each core is slower at that, and so short a
 * ring cannot ride out a descheduled worker. The stores must be demoted to that cache (CLDEMOTE),
 * or the DMA fetches each line from a core. No choice of threads, prefetching, DMA sizes or wider
 * stores lifts a streamed upload's ceiling. */
#define CACHED_RING (8 * MIB)
#define CACHED_MIN_BYTES (16 * MIB)
#define CACHED_MIN_WORKERS 12
/* A stall of a quarter of a copy's time costs more than the cache saves, so the next few copies go
 * through the whole ring. */
#define STALLED_SHARE 4
#define UNCACHED_AFTER_STALL 8

void chunking_note_stalls(const struct chunking *chunking, struct ring *ring, uint64_t stalled_ns,
                          uint64_t elapsed_ns)
{
    if (chunking->is_cached && stalled_ns > elapsed_ns / STALLED_SHARE)
        ring->uncached_copies = UNCACHED_AFTER_STALL;
}

static bool stays_in_cache(const struct transfer *transfer, struct ring *ring, unsigned workers)
{
    if (!ring->cached_memcpy || transfer->direction != DIRECTION_UPLOAD || transfer->is_pitched ||
        transfer->bytes < CACHED_MIN_BYTES || workers < CACHED_MIN_WORKERS)
        return false;
    if (ring->uncached_copies == 0)
        return true;
    ring->uncached_copies--;
    return false;
}

static size_t choose_item_size(const struct transfer *transfer, size_t bytes, size_t ring_size)
{
    size_t size = MIN_ITEM;
    while (size < MAX_ITEM && size * ITEMS_BEFORE_GROWING < min_u64(bytes, ring_size))
        size *= 2;
    size = min_u64(size, clamp_u64(ring_size / MIN_SLOTS, PINNED_POOL_MIN_SIZE, ring_size));
    /* Whole rows make each DMA a single 2D copy. */
    size_t width = transfer->device.width;
    return transfer->is_pitched && width <= size ? size / width * width : size;
}

/* A DMA into lines that a worker's cache still holds runs at half speed, so a copy that needs only
 * part of the ring takes the part after the previous copy's. */
static char *place(struct ring *ring, size_t bytes)
{
    if (bytes > ring->size || ring->next > ring->size - bytes)
        ring->next = 0;
    char *start = ring->memory + ring->next;
    ring->next += (bytes + CACHE_LINE - 1) / CACHE_LINE * CACHE_LINE;
    return start;
}

struct chunking chunking_choose(const struct transfer *transfer, size_t start, struct ring *ring,
                                uint64_t chunk_size, unsigned workers)
{
    size_t bytes = transfer->bytes - start;
    bool is_cached = stays_in_cache(transfer, ring, workers);
    size_t ring_size = is_cached ? min_u64(ring->size, CACHED_RING) : ring->size;
    if (!is_cached)
        workers = (unsigned)min_u64(workers, MAX_STREAMING_WORKERS);
    size_t item_size = chunk_size == OPTION_AUTO ? choose_item_size(transfer, bytes, ring_size)
                                                 : min_u64(chunk_size, ring_size);
    size_t slots = min_u64(ring_size / item_size, WORKERS_MAX_SLOTS);
    size_t items = (bytes + item_size - 1) / item_size;
    size_t dma_bytes = transfer->direction == DIRECTION_UPLOAD ? MAX_UPLOAD_DMA : MAX_DOWNLOAD_DMA;
    size_t max_dma = clamp_u64(min_u64(dma_bytes / item_size, slots / 4), 1, slots);
    size_t useful_workers = min_u64(min_u64(workers, items - 1), bytes / BYTES_PER_WORKER + 1);
    return (struct chunking){
        .job = {.direction = transfer->direction,
                .host = transfer->host,
                .start = start,
                .bytes = bytes,
                .ring = is_cached ? ring->memory : place(ring, min_u64(items, slots) * item_size),
                .item_size = item_size,
                .slots = slots,
                .move = is_cached ? ring->cached_memcpy : memcpy_streaming(),
                .helpers = (unsigned)useful_workers,
                .checks_pages = transfer->checks_pages},
        .items = items,
        .min_dma = clamp_u64(min_u64(MIN_DMA, bytes / 4) / item_size, 1, max_dma),
        .max_dma = max_dma,
        .is_cached = is_cached,
    };
}
