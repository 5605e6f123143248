/* How a staged copy is cut into items for the workers and into DMAs: the pipeline's tuned numbers.
 * Runs on the thread that holds the pinned pool, whose ring it updates. */
#ifndef FEEDSHIM_COPY_CHUNKING_H
#define FEEDSHIM_COPY_CHUNKING_H

#include "copy/pools/pinned_pool.h"
#include "copy/request.h"

struct chunking {
    struct job job;
    size_t items;
    /* Items in one DMA. */
    size_t min_dma;
    size_t max_dma;
    bool is_cached; /* it goes through a part of the ring short enough to stay in the CPU's cache */
};

/* After a copy that took `elapsed_ns`, of which it slept for `stalled_ns` waiting for workers. */
void chunking_note_stalls(const struct chunking *chunking, struct ring *ring, uint64_t stalled_ns,
                          uint64_t elapsed_ns);

/* For the transfer's bytes from `start` on. `chunk_size` may be OPTION_AUTO. */
struct chunking chunking_choose(const struct transfer *transfer, size_t start, struct ring *ring,
                                uint64_t chunk_size, unsigned workers);

#endif
