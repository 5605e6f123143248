/* One GPU's pinned bounce memory and the workers that fill it, shared by its contexts and held by
 * one copy at a time. Nobody waits for it in order to copy, and its holder does not knowingly wait
 * for the program's kernels: they may be waiting for another thread. */
#ifndef FEEDSHIM_COPY_POOLS_PINNED_POOL_H
#define FEEDSHIM_COPY_POOLS_PINNED_POOL_H

#include "copy/workers/workers.h"
#include "driver/types.h"

#define PINNED_POOL_MIN_SIZE ((size_t)256)

struct ring {
    char *memory;
    size_t size;
    memcpy_fn *cached_move; /* memcpy_to_shared_cache's answer */
    unsigned wary_copies;   /* still to go without it, since a worker stalled */
    size_t next;            /* where the next copy starts, if it fits */
};

struct pinned_pool {
    struct workers workers;
    atomic_bool is_held;
    _Atomic(CUcontext) awaits_end_of; /* it spoiled the memory, and the driver is destroying it */
    /* The rest belongs to the holder. */
    CUdevice device;
    bool has_workers;
    bool is_broken;       /* for good */
    CUcontext spoiled_by; /* a DMA of this context may still use the memory, until it ends */
    struct ring ring;     /* without memory until first needed */
    CUcontext pinned_by;
    /* The last DMA of a small async upload, which must not be waited for. */
    CUevent tail;
    CUcontext tail_context;
};

/* NULL if out of memory. Pools are never freed. */
struct pinned_pool *pinned_pool_of(CUdevice device);

/* The workers that a pool gets on this machine; chosen once, at the start. */
void pinned_pool_choose_worker_count(void);
unsigned pinned_pool_worker_count(void);

/* PASS_NONE: the caller holds the pool, ready for use, until pinned_pool_release. */
enum pass_reason pinned_pool_acquire(struct pinned_pool *pool, CUcontext context);
void pinned_pool_release(struct pinned_pool *pool);

/* The workers that one copy may use, given the copies that run on other GPUs. */
unsigned pinned_pool_fair_helpers(const struct pinned_pool *pool);

/* For the holder: ends all that ties the pool to a context. */
void pinned_pool_drop_context(struct pinned_pool *pool, CUcontext context, bool may_call_driver);
/* The driver has destroyed the context, and with it its DMA. */
void pinned_pool_context_ended(CUcontext context);
/* Waits to become the holder. False if the process starts to exit first. */
bool pinned_pool_seize(struct pinned_pool *pool);

#endif
