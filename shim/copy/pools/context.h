/* What the copy engine keeps for each CUDA context: its device's traits, events and pools. It never
 * keeps a context alive. Runs on the program's threads. LOCK_CONTEXTS guards the list and the
 * reference counts, and no driver call is made under it. LOCK_CONTEXT_VISITS keeps a context on the
 * list while another context's thread makes driver calls in it. */
#ifndef FEEDSHIM_COPY_POOLS_CONTEXT_H
#define FEEDSHIM_COPY_POOLS_CONTEXT_H

#include "copy/pools/device_pool.h"
#include "copy/pools/pinned_pool.h"

#define CONTEXT_DMA_EVENTS 16

struct context {
    struct context *next;
    unsigned references;
    CUcontext handle;
    unsigned long long id; /* 0 where the driver has none */
    CUdevice device;
    bool is_coherent;        /* the GPU reads pageable memory at full speed itself */
    bool kernels_reach_host; /* kernels can write pageable memory */
    bool has_memory_pools;
    atomic_bool has_failed;
    bool is_abandoned; /* under LOCK_CONTEXTS */
    /* A copy sets this and then reads has_failed; context_drop sets that and then reads this. So
     * either the copy backs out, or context_drop waits for the pinned pool. */
    atomic_bool has_used_pool;
    struct pinned_pool *pool;
    CUevent marker; /* any thread records it before it waits for a stream; never queried */
    CUevent dma_events[CONTEXT_DMA_EVENTS]; /* for the pinned pool's holder */
    struct device_pool device_pool;
};

/* The state of the current context, made on first use; NULL on failure. Call between
 * own_calls_begin and own_calls_end. This and context_find return a reference, for context_put. */
struct context *context_get(CUcontext handle);
/* Without a driver call, so it may be that of an ended context; NULL if there is none. */
struct context *context_find(CUcontext handle);
void context_put(struct context *context);

enum reach {
    CURRENT_DEVICE, /* a call for another GPU could block behind a copy that is stuck there */
    ALL_DEVICES,
};

/* Calls `visit` for each device pool that holds blocks, with its context current and between
 * own_calls_begin and own_calls_end. True if any call returned true. */
typedef bool context_visitor(struct device_pool *device_pool, size_t argument);
bool context_visit_device_pools(context_visitor *visit, size_t argument, enum reach reach);

void context_drop(CUcontext handle, bool may_call_driver);
/* During exit: no later visit reaches the context, but nothing of it is freed. */
void context_abandon(CUcontext handle);

#endif
