/* Device allocations: counted, and never failed for the sake of memory that feedshim holds. */
#include "copy/bypass.h"
#include "copy/hazards/host_writers.h"
#include "copy/pools/alloc_cache.h"
#include "copy/pools/reclaim.h"
#include "hooks/hooks.h"
#include "hooks/scope.h"
#include "stats/stats.h"

struct allocation {
    bool tracked;
    bool retried;
    CUresult result;
    struct stats_span span;
};

static void allocation_begin(struct allocation *allocation)
{
    *allocation = (struct allocation){.tracked = scope_enter()};
    if (allocation->tracked)
        stats_alloc_begin(&allocation->span);
}

static bool should_retry(struct allocation *allocation)
{
    if (!allocation->tracked)
        return false;
    if (allocation->retried) {
        reclaim_all_end();
        return false;
    }
    allocation->retried = allocation->result == CUDA_ERROR_OUT_OF_MEMORY && reclaim_all();
    return allocation->retried;
}

static bool is_to_count(const struct allocation *allocation)
{
    return allocation->tracked && allocation->result == CUDA_SUCCESS;
}

static CUresult allocation_end(struct allocation *allocation, enum alloc_kind kind, uint64_t key,
                               uint64_t bytes)
{
    if (!allocation->tracked)
        return allocation->result;
    stats_alloc_end(&allocation->span, kind, key, bytes, allocation->result);
    if (allocation->result == CUDA_ERROR_OUT_OF_MEMORY)
        reclaim_note_failed_allocation();
    /* Stream-ordered allocations are too quick to pay for the question. */
    if (kind != ALLOC_STREAM_ORDERED)
        reclaim_headroom();
    return scope_leave(allocation->result);
}

CUresult hook_cuMemAlloc_v2(CUdeviceptr *address, size_t bytes)
{
    struct allocation allocation;
    allocation_begin(&allocation);
    if (allocation.tracked && address && alloc_cache_take(address, bytes)) {
        stats_alloc_end(&allocation.span, ALLOC_DEVICE, *address, bytes, CUDA_SUCCESS);
        return scope_leave(CUDA_SUCCESS);
    }
    do
        allocation.result = driver.cuMemAlloc_v2(address, bytes);
    while (should_retry(&allocation));
    if (!is_to_count(&allocation) || !address)
        return allocation_end(&allocation, ALLOC_DEVICE, 0, 0);
    alloc_cache_allocated(*address, bytes);
    return allocation_end(&allocation, ALLOC_DEVICE, *address, bytes);
}

CUresult hook_cuMemAllocPitch_v2(CUdeviceptr *address, size_t *pitch, size_t width, size_t height,
                                 unsigned element)
{
    struct allocation allocation;
    allocation_begin(&allocation);
    do
        allocation.result = driver.cuMemAllocPitch_v2(address, pitch, width, height, element);
    while (should_retry(&allocation));
    if (!is_to_count(&allocation))
        return allocation_end(&allocation, ALLOC_PITCHED, 0, 0);
    return allocation_end(&allocation, ALLOC_PITCHED, *address, *pitch * height);
}

CUresult hook_cuMemAllocManaged(CUdeviceptr *address, size_t bytes, unsigned flags)
{
    host_writers_note_signal_memory();
    bypass_note_managed_memory();
    struct allocation allocation;
    allocation_begin(&allocation);
    do
        allocation.result = driver.cuMemAllocManaged(address, bytes, flags);
    while (should_retry(&allocation));
    if (!is_to_count(&allocation))
        return allocation_end(&allocation, ALLOC_MANAGED, 0, 0);
    return allocation_end(&allocation, ALLOC_MANAGED, *address, bytes);
}

CUresult hook_cuMemAllocAsync(CUdeviceptr *address, size_t bytes, CUstream stream)
{
    struct allocation allocation;
    allocation_begin(&allocation);
    do
        allocation.result = driver.cuMemAllocAsync(address, bytes, stream);
    while (should_retry(&allocation));
    if (!is_to_count(&allocation))
        return allocation_end(&allocation, ALLOC_STREAM_ORDERED, 0, 0);
    return allocation_end(&allocation, ALLOC_STREAM_ORDERED, *address, bytes);
}

CUresult hook_cuMemAllocAsync_ptsz(CUdeviceptr *address, size_t bytes, CUstream stream)
{
    struct allocation allocation;
    allocation_begin(&allocation);
    do
        allocation.result = driver.cuMemAllocAsync_ptsz(address, bytes, stream);
    while (should_retry(&allocation));
    if (!is_to_count(&allocation))
        return allocation_end(&allocation, ALLOC_STREAM_ORDERED, 0, 0);
    return allocation_end(&allocation, ALLOC_STREAM_ORDERED, *address, bytes);
}

CUresult hook_cuMemAllocFromPoolAsync(CUdeviceptr *address, size_t bytes, CUmemoryPool pool,
                                      CUstream stream)
{
    struct allocation allocation;
    allocation_begin(&allocation);
    do
        allocation.result = driver.cuMemAllocFromPoolAsync(address, bytes, pool, stream);
    while (should_retry(&allocation));
    if (!is_to_count(&allocation))
        return allocation_end(&allocation, ALLOC_STREAM_ORDERED, 0, 0);
    return allocation_end(&allocation, ALLOC_STREAM_ORDERED, *address, bytes);
}

CUresult hook_cuMemAllocFromPoolAsync_ptsz(CUdeviceptr *address, size_t bytes, CUmemoryPool pool,
                                           CUstream stream)
{
    struct allocation allocation;
    allocation_begin(&allocation);
    do
        allocation.result = driver.cuMemAllocFromPoolAsync_ptsz(address, bytes, pool, stream);
    while (should_retry(&allocation));
    if (!is_to_count(&allocation))
        return allocation_end(&allocation, ALLOC_STREAM_ORDERED, 0, 0);
    return allocation_end(&allocation, ALLOC_STREAM_ORDERED, *address, bytes);
}

CUresult hook_cuMemCreate(CUmemGenericAllocationHandle *handle, size_t bytes,
                          const CUmemAllocationProp *properties, unsigned long long flags)
{
    struct allocation allocation;
    allocation_begin(&allocation);
    do
        allocation.result = driver.cuMemCreate(handle, bytes, properties, flags);
    while (should_retry(&allocation));
    if (!is_to_count(&allocation))
        return allocation_end(&allocation, ALLOC_VMM, 0, 0);
    return allocation_end(&allocation, ALLOC_VMM, *handle, bytes);
}

/* Arrays are not counted: their size is the driver's secret. */
static bool array_needs_room(CUresult result)
{
    if (result != CUDA_ERROR_OUT_OF_MEMORY || !scope_enter())
        return false;
    if (reclaim_all())
        return true;
    scope_leave(result);
    return false;
}

static CUresult array_retried(CUresult result)
{
    reclaim_all_end();
    return scope_leave(result);
}

CUresult hook_cuArrayCreate_v2(CUarray *array, const void *descriptor)
{
    CUresult result = driver.cuArrayCreate_v2(array, descriptor);
    return array_needs_room(result) ? array_retried(driver.cuArrayCreate_v2(array, descriptor))
                                    : result;
}

CUresult hook_cuArray3DCreate_v2(CUarray *array, const void *descriptor)
{
    CUresult result = driver.cuArray3DCreate_v2(array, descriptor);
    return array_needs_room(result) ? array_retried(driver.cuArray3DCreate_v2(array, descriptor))
                                    : result;
}

CUresult hook_cuMipmappedArrayCreate(void *array, const void *descriptor, unsigned levels)
{
    CUresult result = driver.cuMipmappedArrayCreate(array, descriptor, levels);
    return array_needs_room(result)
               ? array_retried(driver.cuMipmappedArrayCreate(array, descriptor, levels))
               : result;
}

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
