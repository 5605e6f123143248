/* One GPU's pinned bounce memory and the workers that fill it, shared by its contexts and held by
 * one copy at a time. Nobody waits for it in order to copy, and its holder does not knowingly wait
 * for the program's kernels: they may be waiting for another thread. */
#ifndef FEEDSHIM_COPY_POOLS_PINNED_POOL_H
#define FEEDSHIM_COPY_POOLS_PINNED_POOL_H

#include "copy/chunking.h"
#include "driver/types.h"

struct pool {
    struct crew crew;
    atomic_bool is_held;
    _Atomic(CUcontext) awaits_end_of; /* it spoiled the memory, and the driver is destroying it */
    /* The rest belongs to the holder. */
    CUdevice device;
    bool has_crew;
    bool is_broken;       /* for good */
    CUcontext spoiled_by; /* a DMA of this context may still use the memory, until it ends */
    struct ring ring;     /* without memory until first needed */
    CUcontext pinned_by;
    /* The last DMA of a small async upload, which must not be waited for. */
    CUevent tail;
    CUcontext tail_context;
};

/* NULL if out of memory. Pools are never freed. */
struct pool *pool_of(CUdevice device);

/* The workers that a pool gets on this machine; chosen once, at the start. */
void pool_choose_worker_count(void);
unsigned pool_worker_count(void);

/* PASS_NONE: the caller holds the pool, ready for use, until pool_release. */
enum pass_reason pool_acquire(struct pool *pool, CUcontext context);
void pool_release(struct pool *pool);

/* The workers that one copy may use, given the copies that run on other GPUs. */
unsigned pool_fair_helpers(const struct pool *pool);

/* For the holder: ends all that ties the pool to a context. */
void pool_drop_context(struct pool *pool, CUcontext context, bool may_call_driver);
/* The driver has destroyed the context, and with it its DMA. */
void pool_context_ended(CUcontext context);
/* Waits to become the holder. False if the process starts to exit first. */
bool pool_seize(struct pool *pool);

#endif
