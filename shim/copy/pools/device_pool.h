/* One context's device memory (FEEDSHIM_DEVICE_POOL_SIZE) into which an upload can go while its
 * stream is still busy, and the side stream that fills it. The side stream touches only feedshim's
 * memory and never waits for the program. The memory comes from a private CUmemoryPool, since
 * cuMemFree would wait for the whole device.
 *
 * Runs on the program's threads. `lock`, LOCK_DEVICE_POOL, is held across driver
 * calls, including waits for the side stream. Only device_pool_drop waits for the program's work
 * while holding it; by then the context is off the list and out of use, so no other thread needs
 * the lock. */
#ifndef FEEDSHIM_COPY_POOLS_DEVICE_POOL_H
#define FEEDSHIM_COPY_POOLS_DEVICE_POOL_H

#include <stdatomic.h>

#include "common/lock.h"
#include "common/numbers.h"
#include "driver/types.h"

#define DEVICE_POOL_MAX_BLOCKS 64

struct device_block {
    enum {
        BLOCK_ABSENT,
        BLOCK_IDLE,
        BLOCK_CLAIMED,  /* by one upload */
        BLOCK_DRAINING, /* being copied to its destination, until the event `drained` */
        BLOCK_LOST,     /* recording `drained` failed, so it is never reused */
    } state;
    CUdeviceptr address;
    CUevent drained;
    uint64_t stream_key; /* of the stream on which `drained` was recorded */
    uint64_t tag;        /* not 0: it holds an offer's bytes, and is claimed only for that */
};

struct device_pool {
    struct lock lock;
    CUstream side_stream;     /* stays until the context ends */
    CUmemoryPool memory_pool; /* stays while a block is claimed */
    size_t block_size;
    size_t max_blocks;
    uint64_t retry_at_ns;
    bool is_broken;
    atomic_uint held_blocks;
    struct device_block blocks[DEVICE_POOL_MAX_BLOCKS];
};

/* Call these between own_calls_begin and own_calls_end, with the pool's context current. */

/* Whether enough of the device is free for feedshim to take or keep any of it. */
bool device_pool_has_headroom(void);
/* Ahead of the first claim, unless the device is nearly full. */
void device_pool_open_side_stream(struct device_pool *pool);

/* A block of block_size bytes, or NULL. Never waits. */
struct device_block *device_pool_claim(struct device_pool *pool, CUdevice device);
/* Claims this block if it still has that tag, and `stream` may wait for its event `drained`. */
bool device_pool_claim_tagged(struct device_pool *pool, struct device_block *block, uint64_t tag,
                              CUstream stream);
/* The block is free again once the stream gets this far; with NULL, after its last `drained`. */
CUresult device_pool_return(struct device_pool *pool, struct device_block *block, CUstream stream);
/* How many bytes could be claimed now; SIZE_MAX before the first claim. */
size_t device_pool_room(struct device_pool *pool);

/* Frees the blocks that are not in use, tagged or not. Returns whether waiting would free more. */
bool device_pool_give_back(struct device_pool *pool);
void device_pool_drop(struct device_pool *pool, bool may_call_driver);

/* The rest makes no driver call. */

void device_pool_tag(struct device_pool *pool, struct device_block *claimed, uint64_t tag);
void device_pool_untag(struct device_pool *pool, uint64_t tag);

/* At least what all pools hold, a block that is being allocated included. */
size_t device_pool_most_held(void);
/* While any caller forbids it, nothing is claimed in any context. */
void device_pool_forbid(void);
void device_pool_permit(void);
/* Whether a claim may make the side stream of a context that has none. */
void device_pool_allow_new_side_streams(bool is_allowed);

#endif
