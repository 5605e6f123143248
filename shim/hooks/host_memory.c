/* Pinned host memory: counted, and remembered, since a copy may cover it only in part. */
#include "copy/hazards/host_writers.h"
#include "copy/hazards/ranges.h"
#include "hooks/hooks.h"
#include "hooks/scope.h"
#include "stats/stats.h"

static CUresult pinned(struct stats_span *span, CUresult result, const void *address, size_t bytes)
{
    host_writers_note_signal_memory();
    if (result == CUDA_SUCCESS && bytes > 0)
        ranges_add(&pinned_ranges, (uintptr_t)address, bytes);
    stats_alloc_end(span, ALLOC_PINNED, (uintptr_t)address, bytes, result);
    return scope_leave(result);
}

static CUresult unpin(cuMemFreeHost_fn *real, void *address)
{
    if (!scope_enter())
        return real(address);
    struct stats_span span = {0};
    stats_free_begin(&span, ALLOC_PINNED, (uintptr_t)address);
    CUresult result = real(address);
    if (result == CUDA_SUCCESS)
        ranges_remove(&pinned_ranges, (uintptr_t)address);
    stats_free_end(&span, result);
    return scope_leave(result);
}

CUresult hook_cuMemAllocHost_v2(void **address, size_t bytes)
{
    if (!scope_enter())
        return driver.cuMemAllocHost_v2(address, bytes);
    struct stats_span span = {0};
    stats_alloc_begin(&span);
    CUresult result = driver.cuMemAllocHost_v2(address, bytes);
    return pinned(&span, result, result == CUDA_SUCCESS ? *address : NULL, bytes);
}

CUresult hook_cuMemHostAlloc(void **address, size_t bytes, unsigned flags)
{
    if (!scope_enter())
        return driver.cuMemHostAlloc(address, bytes, flags);
    struct stats_span span = {0};
    stats_alloc_begin(&span);
    CUresult result = driver.cuMemHostAlloc(address, bytes, flags);
    return pinned(&span, result, result == CUDA_SUCCESS ? *address : NULL, bytes);
}

CUresult hook_cuMemHostRegister_v2(void *address, size_t bytes, unsigned flags)
{
    if (!scope_enter())
        return driver.cuMemHostRegister_v2(address, bytes, flags);
    struct stats_span span = {0};
    stats_alloc_begin(&span);
    CUresult result = driver.cuMemHostRegister_v2(address, bytes, flags);
    return pinned(&span, result, address, bytes);
}

CUresult hook_cuMemFreeHost(void *address)
{
    return unpin(driver.cuMemFreeHost, address);
}

CUresult hook_cuMemHostUnregister(void *address)
{
    return unpin(driver.cuMemHostUnregister, address);
}
