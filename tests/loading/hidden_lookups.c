/* Finds the driver for itself, as a static CUDA runtime does, and as early as it can. */
#include <dlfcn.h>
#include <stddef.h>

#include "hidden_calls.h"

__attribute__((visibility("default"))) struct hidden_calls calls;

__attribute__((constructor)) static void construct(void)
{
    void *driver = dlmopen(LM_ID_BASE, "libcuda.so.1", RTLD_NOW);
    CUresult (*look_up)(const char *, void *, int, uint64_t, void *) =
        dlsym(driver, "cuGetProcAddress_v2");
    look_up("cuLaunchHostFunc", &calls.queue, 12000, 0, NULL);
    calls.begin_capture = dlsym(driver, "cuStreamBeginCapture_v2");
    if (in_constructor)
        in_constructor(&calls);
}
