/* How a copy is cut up: the tuned numbers of the pipeline. */
#ifndef FEEDSHIM_COPY_CHUNKING_H
#define FEEDSHIM_COPY_CHUNKING_H

#include "copy/request.h"
#include "copy/workers/workers.h"

#define SHAPE_MIN_RING ((size_t)256)

struct ring {
    char *memory;
    size_t size;
    move_fn *cached_move; /* move_to_shared_cache's answer */
    unsigned wary_copies; /* still to go without it, since a worker stalled */
    size_t next;          /* where the next copy starts, if it fits */
};

struct shape {
    struct job job;
    size_t items;
    /* Items in one DMA. */
    size_t min_dma;
    size_t max_dma;
    bool is_cached;
};

/* After a copy: for how long of its time a worker held it up. */
void shape_note_stalls(const struct shape *shape, struct ring *ring, uint64_t stalled_ns,
                       uint64_t elapsed_ns);

/* For the transfer's bytes from `start` on. `chunk_size` may be OPTION_AUTO. */
struct shape shape_choose(const struct transfer *transfer, size_t start, struct ring *ring,
                          uint64_t chunk_size, unsigned workers);

#endif
