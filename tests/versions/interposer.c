/* Another tool's wrapper of a hooked function. */
#include <dlfcn.h>

#include "driver/driver.h"

__attribute__((visibility("default"))) CUresult
cuLaunchHostFunc_v2(CUstream stream, CUhostFn function, void *data, unsigned mode)
{
    cuLaunchHostFunc_v2_fn *next = (cuLaunchHostFunc_v2_fn *)dlsym(RTLD_NEXT, __func__);
    return next(stream, function, data, mode);
}
