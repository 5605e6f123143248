/* Device memory that others can reach: it is neither cached nor, when imported, staged. */
#include "copy/hazards/ranges.h"
#include "copy/pools/alloc_cache.h"
#include "hooks/hooks.h"
#include "hooks/scope.h"

static void never_cache(CUdeviceptr address)
{
    if (!scope_enter())
        return;
    alloc_cache_exclude(address);
    scope_leave(CUDA_SUCCESS);
}

static CUresult imported(CUresult result, const CUdeviceptr *address)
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

CUresult hook_cuIpcGetMemHandle(CUipcMemHandle *handle, CUdeviceptr address)
{
    never_cache(address);
    return driver.cuIpcGetMemHandle(handle, address);
}

CUresult hook_cuMemGetHandleForAddressRange(void *handle, CUdeviceptr address, size_t bytes,
                                            unsigned type, unsigned long long flags)
{
    never_cache(address);
    return driver.cuMemGetHandleForAddressRange(handle, address, bytes, type, flags);
}

CUresult hook_cuPointerSetAttribute(const void *value, unsigned attribute, CUdeviceptr address)
{
    never_cache(address);
    return driver.cuPointerSetAttribute(value, attribute, address);
}

CUresult hook_cuIpcOpenMemHandle(CUdeviceptr *address, CUipcMemHandle handle, unsigned flags)
{
    return imported(driver.cuIpcOpenMemHandle(address, handle, flags), address);
}

CUresult hook_cuIpcOpenMemHandle_v2(CUdeviceptr *address, CUipcMemHandle handle, unsigned flags)
{
    return imported(driver.cuIpcOpenMemHandle_v2(address, handle, flags), address);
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
