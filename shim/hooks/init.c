/* The calls with which a CUDA runtime starts: cuGetProcAddress, whose answers are swapped for the
 * wrappers, and cuInit, which starts feedshim. Runs on the program's threads; no lock. */
#include "hooks/classes.h"
#include "hooks/hooks.h"
#include "hooks/imports.h"
#include "hooks/isolation.h"
#include "hooks/scope.h"

CUresult hooks_looked_up(CUresult result, const char *name, int version, uint64_t flags,
                         void **function)
{
    if (result == CUDA_SUCCESS && name && function && *function)
        *function = hooks_wrap_answer(name, version, flags, *function);
    return result;
}

CUresult hook_cuInit(unsigned flags)
{
    CUresult result = driver.cuInit(flags);
    if (result == CUDA_SUCCESS) {
        scope_start();
        isolation_start();
        imports_start();
    }
    return result;
}
