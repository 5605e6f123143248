/* How a copy is cut up: the tuned numbers of the pipeline. */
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
    bool is_cached;
};

/* After a copy: for how long of its time a worker held it up. */
void chunking_note_stalls(const struct chunking *chunking, struct ring *ring, uint64_t stalled_ns,
                          uint64_t elapsed_ns);

/* For the transfer's bytes from `start` on. `chunk_size` may be OPTION_AUTO. */
struct chunking chunking_choose(const struct transfer *transfer, size_t start, struct ring *ring,
                                uint64_t chunk_size, unsigned workers);

#endif
