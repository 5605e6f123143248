/* Device memory that another process or device can reach. The allocation cache never keeps it, and
 * copies to or from imported memory are not staged. Runs on the program's threads; no lock. */
#include "copy/hazards/ranges.h"
#include "copy/pools/alloc_cache.h"
#include "hooks/classes.h"
#include "hooks/hooks.h"
#include "hooks/scope.h"

void hooks_share_memory(CUdeviceptr address)
{
    if (!scope_enter())
        return;
    alloc_cache_exclude(address);
    scope_leave(CUDA_SUCCESS);
}

CUresult hooks_imported(CUresult result, const CUdeviceptr *address)
{
    if (result != CUDA_SUCCESS || !scope_enter())
        return result;
    size_t bytes = 0;
    CUdeviceptr base = 0;
    if (driver.cuMemGetAddressRange_v2(&base, &bytes, *address) != CUDA_SUCCESS)
        bytes = SIZE_MAX - *address;
    ranges_add(&imported_ranges, *address, bytes);
    return scope_leave(result);
}

CUresult hook_cuIpcCloseMemHandle(CUdeviceptr address)
{
    CUresult result = driver.cuIpcCloseMemHandle(address);
    if (result != CUDA_SUCCESS || !scope_enter())
        return result;
    ranges_remove(&imported_ranges, address);
    return scope_leave(result);
}

CUresult hook_cuCtxEnablePeerAccess(CUcontext peer, unsigned flags)
{
    if (!scope_enter())
        return driver.cuCtxEnablePeerAccess(peer, flags);
    alloc_cache_disable();
    return scope_leave(driver.cuCtxEnablePeerAccess(peer, flags));
}
