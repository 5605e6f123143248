/* Frees of device memory: counted, and offered to the allocation cache. Runs on the program's
 * threads; no lock. */
#include "copy/pools/alloc_cache.h"
#include "hooks/classes.h"
#include "hooks/hooks.h"
#include "hooks/scope.h"
#include "stats/stats.h"

static CUresult freed(struct stats_span *span, CUresult result)
{
    stats_free_end(span, result);
    return scope_leave(result);
}

CUresult hook_cuMemFree_v2(CUdeviceptr address)
{
    /* cudaFree(0) is the idiom for starting the runtime, and frees nothing. */
    if (!address || !scope_enter())
        return driver.cuMemFree_v2(address);
    struct stats_span span = {0};
    stats_free_begin(&span, ALLOC_DEVICE, address);
    return freed(&span, alloc_cache_keep(address) ? CUDA_SUCCESS : driver.cuMemFree_v2(address));
}

CUresult hooks_free_async(cuMemFreeAsync_fn *real, CUdeviceptr address, CUstream stream)
{
    if (!scope_enter())
        return real(address, stream);
    struct stats_span span = {0};
    stats_free_begin(&span, ALLOC_DEVICE, address);
    alloc_cache_exclude(address);
    return freed(&span, real(address, stream));
}

CUresult hook_cuMemRelease(CUmemGenericAllocationHandle handle)
{
    if (!scope_enter())
        return driver.cuMemRelease(handle);
    struct stats_span span = {0};
    stats_free_begin(&span, ALLOC_VMM, handle);
    return freed(&span, driver.cuMemRelease(handle));
}
