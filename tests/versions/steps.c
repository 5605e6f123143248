#include "steps.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct kernels kernels;
char *source;
CUdeviceptr destination;

void start(void)
{
    cuda_start(0);
    kernels_load(&kernels);
    destination = cuda_device_alloc(BYTES);
    source = malloc(BYTES);
    pattern_fill(source, BYTES, OLD);
}

void *reach(const char *route, const char *symbol, int version)
{
    if (strcmp(route, "dlsym") == 0)
        return dlsym(cuda_load(), symbol);
    char name[64];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(symbol, "_"), symbol);
    cuda_lookup_fn *lookup = (cuda_lookup_fn *)dlsym(cuda_load(), "cuGetProcAddress_v2");
    void *function = NULL;
    CUDA_CHECK(lookup(name, &function, version, CU_GET_PROC_ADDRESS_DEFAULT, NULL));
    return function;
}

void fill_source(void *unused)
{
    (void)unused;
    pattern_fill(source, BYTES, NEW);
}

void upload_and_check(void)
{
    static char arrived[BYTES];
    CUDA_CHECK(cu.MemcpyHtoD(destination, source, BYTES));
    CUDA_CHECK(cu.CtxSynchronize());
    CUDA_CHECK(cu.MemcpyDtoH(arrived, destination, BYTES));
    puts(pattern_matches(arrived, BYTES, NEW) ? "new bytes" : "stale bytes");
}

void upload_behind_kernel(void)
{
    CUDA_CHECK(kernel_spin(&kernels, NULL, HOLD));
    CUDA_CHECK(cu.MemcpyHtoDAsync(destination, source, BYTES, NULL));
    CUDA_CHECK(cu.CtxSynchronize());
}

void launch_while_capturing(CUstream stream)
{
    CUresult first = kernel_empty(&kernels, stream);
    usleep(HOLD / MICROSECONDS);
    printf("launches %d %d\n", first, kernel_empty(&kernels, stream));
}
