/* The calls with which a runtime starts: finding the driver's functions, and cuInit. */
#include "hooks/hooks.h"
#include "hooks/scope.h"

static CUresult wrap_result(CUresult result, const char *name, void **function)
{
    if (result == CUDA_SUCCESS && name && function && *function)
        *function = hooks_wrap(name, *function);
    return result;
}

CUresult hook_cuGetProcAddress(const char *name, void **function, int version, uint64_t flags)
{
    return wrap_result(driver.cuGetProcAddress(name, function, version, flags), name, function);
}

CUresult hook_cuGetProcAddress_v2(const char *name, void **function, int version, uint64_t flags,
                                  unsigned *status)
{
    CUresult result = driver.cuGetProcAddress_v2(name, function, version, flags, status);
    return wrap_result(result, name, function);
}

CUresult hook_cuInit(unsigned flags)
{
    CUresult result = driver.cuInit(flags);
    if (result == CUDA_SUCCESS)
        scope_start();
    return result;
}
