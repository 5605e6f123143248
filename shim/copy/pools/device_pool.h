/* Device memory into which an upload can land while its stream is still busy, and the side stream
 * that fills it. The side stream touches only feedshim's memory and never waits for the program.
 * The memory comes from a private pool, since cuMemFree would wait for the whole device. */
#ifndef FEEDSHIM_COPY_POOLS_DEVICE_POOL_H
#define FEEDSHIM_COPY_POOLS_DEVICE_POOL_H

#include <pthread.h>
#include <stdatomic.h>

#include "copy/workers/layout.h"
#include "driver/types.h"

#define DEVICE_POOL_MAX_BLOCKS 64

struct block {
    enum {
        BLOCK_ABSENT,
        BLOCK_IDLE,
        BLOCK_CLAIMED,  /* by the upload that holds the pool */
        BLOCK_DRAINING, /* until `drained` has passed */
        BLOCK_LOST,     /* nobody knows when the GPU is done with it */
    } state;
    CUdeviceptr address;
    CUevent drained;
};

struct device_pool {
    pthread_mutex_t lock; /* never held while waiting for the program's work */
    CUstream side_stream; /* stays until the context ends */
    /* These two stay while a block is claimed. */
    CUmemoryPool memory_pool;
    CUevent filled;
    size_t block_size;
    size_t max_blocks;
    uint64_t retry_at_ns;
    bool is_broken;
    atomic_uint held_blocks;
    struct block blocks[DEVICE_POOL_MAX_BLOCKS];
};

/* All as a guest, with the staging's context current. */

bool device_pool_has_headroom(void);
/* Ahead of the first claim, unless the device is nearly full. */
void device_pool_open_side_stream(struct device_pool *device_pool);

/* A block of block_size bytes, or NULL. Never waits. */
struct block *device_pool_claim(struct device_pool *device_pool, CUdevice device);
/* The block is free again once the stream gets this far. */
CUresult device_pool_return(struct device_pool *device_pool, struct block *block, CUstream stream);

/* Frees the blocks that are not in use. Returns whether waiting would free more. */
bool device_pool_give_back(struct device_pool *device_pool);
bool device_pool_is_crowding(struct device_pool *device_pool);
void device_pool_drop(struct device_pool *device_pool, bool may_call_driver);

/* While any caller forbids it, nothing is claimed in any context. */
void device_pool_forbid(void);
void device_pool_permit(void);
/* Whether a claim may make the side stream of a context that has none. */
void device_pool_allow_new_side_streams(bool is_allowed);

#endif
