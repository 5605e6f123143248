/* Pinned host memory. It is counted, and its ranges are remembered, since a copy's host buffer may
 * be pinned only in part. Runs on the program's threads; no lock. */
#include "copy/hazards/host_writers.h"
#include "copy/hazards/ranges.h"
#include "copy/pinned_memcpy.h"
#include "copy/pools/aliases.h"
#include "hooks/classes.h"
#include "hooks/hooks.h"
#include "hooks/scope.h"
#include "stats/stats.h"

CUresult hooks_pinned(struct hooked_alloc *alloc, CUresult result, void **address, size_t bytes)
{
    if (!alloc->tracked)
        return result;
    uint64_t start = result == CUDA_SUCCESS ? (uintptr_t)*address : 0;
    host_writers_note_signal_memory();
    if (result == CUDA_SUCCESS && bytes > 0) {
        ranges_add(&pinned_ranges, start, bytes);
        pinned_memcpy_note_pinned(bytes);
    }
    stats_alloc_end(&alloc->span, ALLOC_PINNED, start, bytes, result);
    return scope_leave(result);
}

CUresult hooks_unpin(cuMemFreeHost_fn *real, void *address)
{
    if (!scope_enter())
        return real(address);
    struct stats_span span = {0};
    stats_free_begin(&span, ALLOC_PINNED, (uintptr_t)address);
    aliases_drop((uintptr_t)address);
    CUresult result = real(address);
    if (result == CUDA_SUCCESS)
        ranges_remove(&pinned_ranges, (uintptr_t)address);
    stats_free_end(&span, result);
    return scope_leave(result);
}

/* Pools and cuMemCreate can give host and managed memory too. */
void hooks_memory_kind(unsigned type, const CUmemLocation *location)
{
    if (type != CU_MEM_ALLOCATION_TYPE_PINNED ||
        (location && location->type != CU_MEM_LOCATION_TYPE_DEVICE))
        host_writers_note_signal_memory();
}

CUresult hook_cuMemPoolCreate(CUmemoryPool *pool, const CUmemPoolProps *properties)
{
    CUresult result = driver.cuMemPoolCreate(pool, properties);
    if (result == CUDA_SUCCESS)
        hooks_memory_kind(properties->allocType, &properties->location);
    return result;
}
