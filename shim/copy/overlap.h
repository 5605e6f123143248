/* Lets an upload run while its stream is busy. Queued kernels may still use the destination, so the
 * bytes go into blocks of the device pool on the side stream, and on from there in the program's
 * stream's own order. Runs on the thread that uploads, which holds the pinned pool unless the
 * source is pinned; no lock of its own. */
#ifndef FEEDSHIM_COPY_OVERLAP_H
#define FEEDSHIM_COPY_OVERLAP_H

#include "copy/pools/device_pool.h"
#include "copy/request.h"

/* For a linear upload from offset 0. Starts with `transfer` and `is_open` set, the rest zero. */
struct overlap {
    const struct transfer *transfer;
    bool is_open;
    bool is_ahead; /* it has no destination yet, and so stays open: its owner returns the blocks */
    bool is_full;  /* the device pool ran out with the stream still busy */
    size_t bytes;  /* sent into the blocks */
    size_t block_count;
    struct device_block *blocks[DEVICE_POOL_MAX_BLOCKS];
};

/* Takes its first block now, if it has none. */
bool overlap_has_block(struct overlap *overlap);

/* Sends as much of the next `bytes` as it can and stores how much. If that is less, the overlap is
 * full, or it is closed because the stream went idle. */
CUresult overlap_queue(struct overlap *overlap, const char *packed, size_t bytes, size_t *sent);

/* Queues the copies to the destination, and returns the blocks. */
CUresult overlap_close(struct overlap *overlap);
/* Waits for the side stream, and returns the blocks unused. */
void overlap_abandon(struct overlap *overlap);

#endif
