/* The CUDA driver, reached as the CUDA runtime reaches it: dlopen, dlsym of cuGetProcAddress_v2,
 * and that for the rest. Needs no toolkit. Helpers print the cause and exit with 1 on failure. */
#ifndef FEEDSHIM_SUPPORT_CUDA_API_H
#define FEEDSHIM_SUPPORT_CUDA_API_H

#include <stdbool.h>

#include "cuda_functions.h"
#include "cuda_types.h"

// NOLINTNEXTLINE(bugprone-macro-parentheses): the arguments are declarators
#define CUDA_API_MEMBER(name, version, parameters) CUresult(*name) parameters;
struct cuda_api {
    CUDA_FUNCTIONS(CUDA_API_MEMBER)
};
#undef CUDA_API_MEMBER

typedef CUresult cuda_lookup_fn(const char *name, void **function, int version, uint64_t flags,
                                unsigned *status);

/* Filled by cuda_load. Stream 0 is the legacy stream in `cu`, and the calling thread's own in
 * `cu_per_thread`. An entry that the driver lacks returns CUDA_ERROR_NOT_SUPPORTED. */
extern struct cuda_api cu;
extern struct cuda_api cu_per_thread;

/* Opens the driver and fills both tables, without cuInit. Returns dlopen's handle. */
void *cuda_load(void);

/* Fills a table through any cuGetProcAddress_v2, such as one that no interposer has wrapped. */
void cuda_fill(struct cuda_api *api, cuda_lookup_fn *lookup, uint64_t flags);

/* cuda_load and cuInit; then retains the device's primary context and makes it current. */
CUcontext cuda_start(CUdevice device);

/* Whether the loaded driver is tests/fakecuda. */
bool cuda_is_fake(void);

#define CUDA_CHECK(call) cuda_check((call), #call, __FILE__, __LINE__)
void cuda_check(CUresult result, const char *call, const char *file, int line);

CUdeviceptr cuda_device_alloc(size_t bytes);
/* Portable and mapped: under unified addressing, kernels may use cuda_address() of it. */
void *cuda_pinned_alloc(size_t bytes);
CUstream cuda_stream_create(unsigned flags);

static inline CUdeviceptr cuda_address(const void *host)
{
    return (CUdeviceptr)(uintptr_t)host;
}

static inline void *cuda_pointer(CUdeviceptr address)
{
    return (void *)(uintptr_t)address; // NOLINT(performance-no-int-to-ptr): unified addressing
}

#endif
