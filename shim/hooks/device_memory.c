/* Device allocations. They are counted, and one that runs out of memory is tried again after
 * feedshim has given back its own. Runs on the program's threads; no lock. */
#include "copy/hazards/host_writers.h"
#include "copy/pools/alloc_cache.h"
#include "copy/pools/reclaim.h"
#include "hooks/classes.h"
#include "hooks/hooks.h"
#include "hooks/scope.h"
#include "stats/stats.h"

struct hooked_alloc hooks_alloc_begin(enum alloc_kind kind)
{
    if (kind == ALLOC_MANAGED)
        host_writers_note_signal_memory();
    if (kind == ALLOC_STREAM_ORDERED)
        reclaim_note_memory_pool_use();
    struct hooked_alloc alloc = {.kind = kind, .tracked = scope_enter()};
    if (alloc.tracked)
        stats_alloc_begin(&alloc.span);
    return alloc;
}

bool hooks_alloc_should_retry(struct hooked_alloc *alloc, CUresult result, size_t bytes)
{
    alloc->result = result;
    if (alloc->retried) {
        reclaim_all_end();
        return false;
    }
    alloc->retried = alloc->tracked && result == CUDA_ERROR_OUT_OF_MEMORY && reclaim_for(bytes);
    return alloc->retried;
}

static bool is_to_count(const struct hooked_alloc *alloc, const void *output)
{
    return alloc->tracked && alloc->result == CUDA_SUCCESS && output;
}

CUresult hooks_alloc_end(struct hooked_alloc *alloc, const unsigned long long *key, size_t bytes)
{
    if (!alloc->tracked)
        return alloc->result;
    bool counts = is_to_count(alloc, key);
    stats_alloc_end(&alloc->span, alloc->kind, counts ? *key : 0, counts ? bytes : 0,
                    alloc->result);
    if (alloc->result == CUDA_ERROR_OUT_OF_MEMORY)
        reclaim_note_failed_allocation();
    /* Asking the driver for the free memory would cost more than a stream-ordered allocation. */
    if (alloc->kind != ALLOC_STREAM_ORDERED)
        reclaim_headroom();
    return scope_leave(alloc->result);
}

CUresult hook_cuMemAlloc_v2(CUdeviceptr *address, size_t bytes)
{
    struct hooked_alloc alloc = hooks_alloc_begin(ALLOC_DEVICE);
    if (alloc.tracked && address && alloc_cache_take(address, bytes)) {
        stats_alloc_end(&alloc.span, ALLOC_DEVICE, *address, bytes, CUDA_SUCCESS);
        return scope_leave(CUDA_SUCCESS);
    }
    CUresult result;
    do
        result = driver.cuMemAlloc_v2(address, bytes);
    while (hooks_alloc_should_retry(&alloc, result, bytes));
    if (is_to_count(&alloc, address))
        alloc_cache_allocated(*address, bytes);
    return hooks_alloc_end(&alloc, address, bytes);
}

CUresult hook_cuMemAllocPitch_v2(CUdeviceptr *address, size_t *pitch, size_t width, size_t height,
                                 unsigned element)
{
    struct hooked_alloc alloc = hooks_alloc_begin(ALLOC_PITCHED);
    CUresult result;
    do
        result = driver.cuMemAllocPitch_v2(address, pitch, width, height, element);
    while (hooks_alloc_should_retry(&alloc, result, width * height));
    return hooks_alloc_end(&alloc, address, is_to_count(&alloc, pitch) ? *pitch * height : 0);
}

CUresult hook_cuMemCreate(CUmemGenericAllocationHandle *handle, size_t bytes,
                          const CUmemAllocationProp *properties, unsigned long long flags)
{
    struct hooked_alloc alloc = hooks_alloc_begin(ALLOC_VMM);
    CUresult result;
    do
        result = driver.cuMemCreate(handle, bytes, properties, flags);
    while (hooks_alloc_should_retry(&alloc, result, bytes));
    if (result == CUDA_SUCCESS)
        hooks_memory_kind(properties->type, &properties->location);
    return hooks_alloc_end(&alloc, handle, bytes);
}

/* Arrays are not counted: the driver does not tell their size. */
bool hooks_array_should_retry(CUresult result)
{
    if (result != CUDA_ERROR_OUT_OF_MEMORY || !scope_enter())
        return false;
    if (reclaim_all())
        return true;
    scope_leave(result);
    return false;
}

CUresult hooks_array_retried(CUresult result)
{
    reclaim_all_end();
    return scope_leave(result);
}

/* Device memory that feedshim can give back counts as free. */
CUresult hook_cuMemGetInfo_v2(size_t *available, size_t *total)
{
    if (!scope_enter())
        return driver.cuMemGetInfo_v2(available, total);
    size_t reclaimable = reclaim_idle();
    reclaim_before_memory_query();
    CUresult result = driver.cuMemGetInfo_v2(available, total);
    if (result == CUDA_SUCCESS && available)
        *available += reclaimable;
    return scope_leave(result);
}
