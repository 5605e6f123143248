/* What the engine keeps for each CUDA context. It never keeps a context alive. */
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
    atomic_bool has_used_pool; /* set before has_failed is read, and read after that is set */
    struct pinned_pool *pool;
    CUevent marker;                         /* recorded by any thread, and never read */
    CUevent dma_events[CONTEXT_DMA_EVENTS]; /* the pool holder's */
    struct device_pool device_pool;
};

/* The state of the current context, made on first use; NULL on failure. Call as a guest. */
struct context *context_get(CUcontext handle);
/* Without a driver call, so it may be that of an ended context; NULL if there is none. */
struct context *context_find(CUcontext handle);
void context_put(struct context *context);

enum reach {
    CURRENT_DEVICE, /* a call for another GPU could block behind a copy that is stuck there */
    ALL_DEVICES,
};

/* Calls `visit` as a guest of each context that holds device staging. True if any call was. */
bool context_visit_device_pools(bool (*visit)(struct device_pool *device_pool), enum reach reach);

void context_drop(CUcontext handle, bool may_call_driver);

#endif
