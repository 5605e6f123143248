/* One GPU's pinned bounce memory (FEEDSHIM_POOL_SIZE) and the workers that fill it, shared by its
 * contexts. Runs on the program's threads. `is_held` is its lock, LOCK_PINNED_POOL: one copy at a
 * time holds the pool. Copies wait for their turn (turns.h), never for this lock: one that finds it
 * taken goes to the driver. The holder does not knowingly wait for the program's kernels, since
 * they may be waiting for another thread. */
#ifndef FEEDSHIM_COPY_POOLS_PINNED_POOL_H
#define FEEDSHIM_COPY_POOLS_PINNED_POOL_H

#include "copy/pools/turns.h"
#include "copy/workers/workers.h"
#include "driver/types.h"

#define PINNED_POOL_MIN_SIZE ((size_t)256)

struct ring {
    char *memory;
    size_t size;
    memcpy_fn *cached_memcpy; /* from memcpy_to_shared_cache; NULL if the CPU has none */
    unsigned uncached_copies; /* still to go without it, since a worker stalled */
    size_t next;              /* where the next copy starts, if it fits */
};

struct pinned_pool {
    struct workers workers;
    struct turns turns;
    CUdevice device;
    /* Whoever sets this may start workers, and owns the two members after it. */
    atomic_bool is_starting_workers;
    bool has_started_workers;
    unsigned workers_wanted; /* when they were last started */
    atomic_bool is_held;
    /* What was `stray_dma_of`, while the driver destroys that context. */
    _Atomic(CUcontext) awaits_end_of;
    /* The rest belongs to the holder. */
    bool is_broken; /* for good */
    /* Waiting for a DMA of this context failed, so it may use the ring until the context ends. */
    CUcontext stray_dma_of;
    struct ring ring; /* without memory until first needed */
    CUcontext pinned_by;
    /* Follows the last DMA of a small async upload, which returned without waiting for it. */
    CUevent last_dma;
    CUcontext last_dma_context;
};

/* NULL if out of memory. Pools are never freed. */
struct pinned_pool *pinned_pool_of(CUdevice device);

/* The workers that a pool gets on this machine; chosen once, at the start. */
void pinned_pool_choose_worker_count(void);
unsigned pinned_pool_worker_count(void);

/* Starts the workers that the pool lacks, unless another thread is doing so. Needs no hold. False
 * if none could be started. */
bool pinned_pool_start_workers(struct pinned_pool *pool);
/* The first workers that were started, for copies that belong to no GPU; NULL if there are none. */
struct workers *pinned_pool_any_workers(void);

/* PASS_NONE: the caller holds the pool, ready for use, until pinned_pool_release. */
enum pass_reason pinned_pool_acquire(struct pinned_pool *pool, CUcontext context);
void pinned_pool_release(struct pinned_pool *pool);

/* The workers that one copy may use, given the copies that run on other GPUs. */
unsigned pinned_pool_fair_workers(const struct pinned_pool *pool);

/* For the holder: ends all that ties the pool to a context. */
void pinned_pool_drop_context(struct pinned_pool *pool, CUcontext context, bool may_call_driver);
/* The driver has destroyed the context, and with it its DMA. */
void pinned_pool_context_ended(CUcontext context);
/* Waits to become the holder. False if the process starts to exit first. */
bool pinned_pool_wait_to_hold(struct pinned_pool *pool);

#endif
