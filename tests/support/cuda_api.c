#include "cuda_api.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Per-thread default streams came with CUDA 7.0; no older ABI has such a form. */
#define FIRST_PER_THREAD_VERSION 7000

struct cuda_api cu;
struct cuda_api cu_per_thread;

static void *library;

#define ENTRY(name, version, parameters) {"cu" #name, version, offsetof(struct cuda_api, name)},
static const struct entry {
    const char *name;
    int version;
    size_t offset;
} entries[] = {CUDA_FUNCTIONS(ENTRY)};

static CUresult not_supported(void)
{
    return CUDA_ERROR_NOT_SUPPORTED;
}

void cuda_fill(struct cuda_api *api, cuda_lookup_fn *lookup, uint64_t flags)
{
    for (size_t i = 0; i < sizeof entries / sizeof *entries; i++) {
        int version = entries[i].version;
        if (flags == CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM &&
            version < FIRST_PER_THREAD_VERSION)
            version = FIRST_PER_THREAD_VERSION;
        void *function = NULL;
        if (lookup(entries[i].name, &function, version, flags, NULL) != CUDA_SUCCESS || !function)
            function = (void *)not_supported;
        memcpy((char *)api + entries[i].offset, (const void *)&function, sizeof function);
    }
}

void *cuda_load(void)
{
    if (library)
        return library;
    library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    cuda_lookup_fn *lookup =
        library ? (cuda_lookup_fn *)dlsym(library, "cuGetProcAddress_v2") : NULL;
    if (!lookup) {
        (void)fprintf(stderr, "no CUDA 12 driver: %s\n", dlerror());
        exit(EXIT_FAILURE);
    }
    cuda_fill(&cu, lookup, CU_GET_PROC_ADDRESS_DEFAULT);
    cuda_fill(&cu_per_thread, lookup, CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM);
    return library;
}

CUcontext cuda_start(CUdevice device)
{
    CUcontext context = NULL;
    cuda_load();
    CUDA_CHECK(cu.Init(0));
    CUDA_CHECK(cu.DevicePrimaryCtxRetain(&context, device));
    CUDA_CHECK(cu.CtxSetCurrent(context));
    return context;
}

bool cuda_is_fake(void)
{
    return dlsym(cuda_load(), "fakecuda_register_kernel") != NULL;
}

void cuda_check(CUresult result, const char *call, const char *file, int line)
{
    if (result == CUDA_SUCCESS)
        return;
    const char *name = NULL;
    if (cu.GetErrorName(result, &name) != CUDA_SUCCESS || !name)
        name = "unknown error";
    (void)fprintf(stderr, "%s:%d: %s: %s (%d)\n", file, line, call, name, result);
    exit(EXIT_FAILURE);
}

CUdeviceptr cuda_device_alloc(size_t bytes)
{
    CUdeviceptr address = 0;
    CUDA_CHECK(cu.MemAlloc(&address, bytes));
    return address;
}

void *cuda_pinned_alloc(size_t bytes)
{
    void *host = NULL;
    CUDA_CHECK(cu.MemHostAlloc(&host, bytes, CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP));
    return host;
}

CUstream cuda_stream_create(unsigned flags)
{
    CUstream stream = NULL;
    CUDA_CHECK(cu.StreamCreate(&stream, flags));
    return stream;
}
