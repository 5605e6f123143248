/* FEEDSHIM_ALLOC_CACHE: freed cuMemAlloc blocks, kept for the next request of the same size in the
 * same context. All of this does nothing while the option is 0. Runs on the program's threads.
 * LOCK_ALLOC_CACHE guards the lists, and no driver call is made under it; LOCK_ALLOC_CACHE_FREES is
 * held across the cuMemFree of evicted blocks. */
#ifndef FEEDSHIM_COPY_POOLS_ALLOC_CACHE_H
#define FEEDSHIM_COPY_POOLS_ALLOC_CACHE_H

#include <stdbool.h>

#include "driver/types.h"

bool alloc_cache_take(CUdeviceptr *address, size_t bytes);
/* The driver has just allocated this block in the current context. */
void alloc_cache_allocated(CUdeviceptr address, size_t bytes);

/* True: the device was waited for, as a free does, and the block is kept. False: ask the driver to
 * free it; if it was in the cache already, the driver now knows that it is free, and refuses. */
bool alloc_cache_keep(CUdeviceptr address);

/* The block around this address is never to be cached, and is freed if it is in the cache. */
void alloc_cache_exclude(CUdeviceptr address);

/* The most device memory that a flush can free. */
size_t alloc_cache_most_held(void);
/* Frees every cached block. Waits for kernels, as any cuMemFree does. */
void alloc_cache_flush(void);
/* Frees the current context's blocks, unless it has work. Returns the bytes still cached on its
 * device. */
size_t alloc_cache_flush_if_idle(void);
/* For good, once peer access is on: cuMemFree then waits for the peers' work too, which
 * alloc_cache_keep does not. */
void alloc_cache_disable(void);
void alloc_cache_drop_context(CUcontext context, bool may_call_driver);

#endif
