#include "copy/shape.h"

#include "common/options.h"
#include "copy/knob.h"

static size_t choose_item_size(const struct transfer *transfer, size_t bytes, size_t ring)
{
    size_t size = KNOB(MINITEM, 64) * KIB;
    while (size < KNOB(MAXITEM, 256) * KIB && size * KNOB(ITEMS, 128) <= bytes)
        size *= 2;
    size = size_min(size, size_clamp(ring / 8, 256, ring));
    /* Whole rows make each DMA a single 2D copy. */
    size_t width = transfer->device.width;
    return transfer->is_pitched && width <= size ? size / width * width : size;
}

static void movsb(char *to, const char *from, size_t bytes)
{
#if defined(__x86_64__)
    __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(bytes) : : "memory");
#else
    move_portable(to, from, bytes);
#endif
}

static move_fn *pick(size_t which)
{
#if defined(__x86_64__)
    if (which == 1)
        return move_avx2_cached;
#endif
    return which == 2 ? movsb : move_streaming();
}

struct shape shape_choose(const struct transfer *transfer, size_t start, char *pool,
                          size_t pool_size, uint64_t chunk_size, unsigned workers)
{
    size_t bytes = transfer->bytes - start;
    size_t ring = size_min(pool_size, KNOB(RING, 64) * MIB);
    size_t item_size = chunk_size == OPTION_AUTO ? choose_item_size(transfer, bytes, ring)
                                                 : size_min(chunk_size, ring);
    size_t slots = size_min(ring / item_size, CREW_MAX_SLOTS);
    size_t items = (bytes + item_size - 1) / item_size;
    size_t max_dma =
        size_clamp(size_min(KNOB(MAXDMA, 4096) * KIB / item_size, slots / 4), 1, slots);
    unsigned helpers =
        (unsigned)size_min(workers, size_min(items - 1, bytes / (KNOB(PERHELPER, 128) * KIB) + 1));
    return (struct shape){
        .job = {.direction = transfer->direction,
                .host = transfer->host,
                .start = start,
                .bytes = bytes,
                .ring = pool,
                .item_size = item_size,
                .slots = slots,
                .move = pick(KNOB(MOVE, 0)),
                .helpers = helpers},
        .items = items,
        .min_dma = size_clamp(KNOB(MINDMA, 256) * KIB / item_size, 1, max_dma),
        .max_dma = max_dma,
        .leader_copies = helpers < KNOB(LEADER, 6),
    };
}
