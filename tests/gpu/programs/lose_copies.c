/* Preloaded in place of the library: its asynchronous copies leave out their last byte, which the
 * benchmark has to notice. */
#include <dlfcn.h>
#include <string.h>

#include "../../support/cuda_api.h"

static cuda_lookup_fn *driver_lookup;
static struct cuda_api driver;

static CUresult upload(CUdeviceptr to, const void *from, size_t bytes, CUstream stream)
{
    return driver.MemcpyHtoDAsync(to, from, bytes - 1, stream);
}

static CUresult download(void *to, CUdeviceptr from, size_t bytes, CUstream stream)
{
    return driver.MemcpyDtoHAsync(to, from, bytes - 1, stream);
}

static CUresult lookup(const char *name, void **function, int version, uint64_t flags,
                       unsigned *status)
{
    CUresult result = driver_lookup(name, function, version, flags, status);
    if (flags == CU_GET_PROC_ADDRESS_DEFAULT && strcmp(name, "cuMemcpyHtoDAsync") == 0) {
        driver.MemcpyHtoDAsync = *function;
        *function = upload;
    } else if (flags == CU_GET_PROC_ADDRESS_DEFAULT && strcmp(name, "cuMemcpyDtoHAsync") == 0) {
        driver.MemcpyDtoHAsync = *function;
        *function = download;
    }
    return result;
}

__attribute__((visibility("default"))) void *dlsym(void *handle, const char *name)
{
    void *(*next)(void *, const char *) = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5");
    if (!next)
        next = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.17");
    if (strcmp(name, "cuGetProcAddress_v2") != 0)
        return next(handle, name);
    driver_lookup = next(handle, name);
    return lookup;
}
