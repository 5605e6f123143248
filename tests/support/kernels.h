/* Test kernels that run alike on a GPU and on the fake driver. */
#ifndef FEEDSHIM_SUPPORT_KERNELS_H
#define FEEDSHIM_SUPPORT_KERNELS_H

#include <stdatomic.h>

#include "cuda_api.h"
#include "pattern.h"

#define MICROSECONDS 1000ULL
#define MILLISECONDS (1000 * MICROSECONDS)
#define SECONDS (1000 * MILLISECONDS)

#define KERNELS_SYMBOL_BYTES (8 * MIB)

enum kernel {
    KERNEL_EMPTY,
    KERNEL_SPIN,
    KERNEL_WAIT_FLAG,
    KERNEL_FILL,
    KERNEL_TRANSFORM,
    KERNEL_DELAYED_READ,
    KERNEL_CHECKSUM,
    KERNEL_FAULT,
    KERNEL_COUNT,
};

/* One context's kernels. They go with the context: load them again after a reset. */
struct kernels {
    const struct cuda_api *api; /* launches go through this; &cu unless the caller changes it */
    CUmodule module;
    CUfunction functions[KERNEL_COUNT];
    CUdeviceptr symbol; /* a module variable of KERNELS_SYMBOL_BYTES */
};

/* Lives in memory from cuda_pinned_alloc. */
struct kernel_flag {
    atomic_uint raised;    /* set by the host */
    atomic_uint timed_out; /* set by the kernel if it gave up */
};

/* Loads the kernels into the current context, without launching any. cuModuleGetFunction makes a
 * lazily loaded kernel resident, so no later launch has to wait for the device to load it. */
void kernels_load(struct kernels *kernels);

/* Launches each kernel but `fault` once and waits, so that no first-launch cost is left. */
void kernels_warm(const struct kernels *kernels);

/* Each of these queues one kernel and returns cuLaunchKernel's code. */
CUresult kernel_empty(const struct kernels *kernels, CUstream stream);
/* Occupies one thread of the GPU for this long. */
CUresult kernel_spin(const struct kernels *kernels, CUstream stream, uint64_t ns);
CUresult kernel_wait_flag(const struct kernels *kernels, CUstream stream, struct kernel_flag *flag,
                          uint64_t limit_ns);
/* As pattern_fill. */
CUresult kernel_fill(const struct kernels *kernels, CUstream stream, CUdeviceptr to, size_t bytes,
                     uint64_t seed);
/* to[i] = from[i] + addend for each byte; `to` may equal `from`. */
CUresult kernel_transform(const struct kernels *kernels, CUstream stream, CUdeviceptr to,
                          CUdeviceptr from, size_t bytes, uint8_t addend);
/* Spins, and only then copies. */
CUresult kernel_delayed_read(const struct kernels *kernels, CUstream stream, CUdeviceptr to,
                             CUdeviceptr from, size_t bytes, uint64_t ns);
/* Adds pattern_checksum of the bytes to the aligned uint64_t at `sum`, in device memory. */
CUresult kernel_checksum(const struct kernels *kernels, CUstream stream, CUdeviceptr sum,
                         CUdeviceptr from, size_t bytes);
/* Ends in CUDA_ERROR_ILLEGAL_ADDRESS, which spoils the context. */
CUresult kernel_fault(const struct kernels *kernels, CUstream stream);

#endif
