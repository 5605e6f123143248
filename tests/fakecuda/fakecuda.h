/* What tests may ask of the fake libcuda.so.1 beyond the driver API.
 *
 * $(BUILD)/fakecuda/libcuda.so.1 poses as CUDA 13.5. $(BUILD)/fakecuda/old/libcuda.so.1 poses as
 * 11.4: it exports nothing newer (no cuGetProcAddress_v2, cuCtxGetId, green contexts or batches).
 * Programs find the fakecuda_* functions with dlsym on the driver's handle; a real driver has none.
 *
 * Variables, read when the library loads (sizes take K, M or G; lists are comma-separated):
 *   FAKECUDA_SEED        orders the streams and picks how late each operation runs (1)
 *   FAKECUDA_LATE_US     the longest that runnable work lies unstarted while no thread waits for
 *                        it; waiting runs it at once, and each query may advance it (200)
 *   FAKECUDA_DEVICES     number of devices, 0 to 8 (1)
 *   FAKECUDA_VERSION     the version to report, as in 13020; cuGetProcAddress finds nothing newer
 *   FAKECUDA_DOCUMENTED_ONLY
 *                        1: cuPointerGetAttributes refuses ACCESS_FLAGS, which cuda.h does not list
 *   FAKECUDA_MEMORY      bytes of each device (4G; only what is touched costs host memory)
 *   FAKECUDA_ATTRIBUTES  NUMBER=VALUE list for cuDeviceGetAttribute, as in 88=1
 *   FAKECUDA_PINNED_GBPS, FAKECUDA_PAGEABLE_GBPS
 *                        simulated rates of host-device copies; unset: as fast as memcpy
 *   FAKECUDA_ALLOC_US    simulated time of each cuMemAlloc and cuMemFree (0)
 *   FAKECUDA_HIDE        exported names that cuGetProcAddress does not find and whose calls give
 *                        CUDA_ERROR_NOT_SUPPORTED
 *   FAKECUDA_FAIL        NAME or NAME=CODE list: every call of these exported names fails (code 2)
 *   FAKECUDA_FAIL_CALLER FAKECUDA_FAIL applies only to calls that return into a file whose path
 *                        contains this text, as in libfeedshim
 *   FAKECUDA_DLSYM       1: look up cu* names with dlsym from the constructor and inside cuInit,
 *                        as the real driver does, and call what is found
 *
 * What would be undefined on a real driver (a destroyed stream, event or context in use, a queued
 * copy whose memory was freed or unregistered) prints "fakecuda: misuse: ..." and aborts.
 * Device addresses are not readable by the host; managed ones are. */
#ifndef FEEDSHIM_TESTS_FAKECUDA_H
#define FEEDSHIM_TESTS_FAKECUDA_H

#include <stddef.h>
#include <stdint.h>

enum {
    FAKECUDA_MAX_PARAMETERS = 8,
    FAKECUDA_MAX_PARAMETER_SIZE = 16,
    /* cuGetProcAddress then gives other cuStreamBeginCapture and cuLaunchHostFunc functions,
     * and those at the end of entries_newest.def. */
    FAKECUDA_FUTURE_VERSION = 99000,
};

/* What cuMemcpy3DWithAttributesAsync and cuFabricCpyBatchAsync take here, in place of the real
 * descriptions. Like cuMemcpyWithAttributesAsync, they write even pageable memory in stream order,
 * after the call has returned. */
struct fakecuda_copy {
    unsigned long long to, from;
    size_t bytes;
};

enum fakecuda_step {
    FAKECUDA_DONE,
    FAKECUDA_AGAIN, /* still running: other streams go on, and the twin is called again */
    FAKECUDA_FAULT, /* CUDA_ERROR_ILLEGAL_ADDRESS, sticky until the context is reset */
};

struct fakecuda_launch {
    void *const *arguments; /* as for cuLaunchKernel; the values were copied at the launch */
    uint64_t elapsed_ns;    /* since the kernel started; 0 in the first call */
    /* A twin that sleeps sets this to the elapsed_ns at which it wants its next call. Left at 0,
     * FAKECUDA_AGAIN polls. */
    uint64_t resume_ns;
    /* Where the twin may read and write this range of device, managed or pinned memory (pageable
     * too, given attribute 88), or NULL if a GPU would fault on it. */
    void *(*memory)(unsigned long long address, size_t bytes);
};

/* Does the whole grid's work. It runs under the fake's lock on any thread, so it neither blocks
 * nor calls the driver; it reads a flag that the host sets with an atomic load. */
typedef enum fakecuda_step fakecuda_twin(struct fakecuda_launch *launch);

/* cuModuleLoadData accepts any text; cuModuleGetFunction and cuModuleGetGlobal find what was
 * registered, at any earlier time, under the name. Names and sizes are copied. Each module has its
 * own zeroed instance of a global. */
typedef void fakecuda_register_kernel_fn(const char *name, fakecuda_twin *twin,
                                         const size_t *parameter_sizes, size_t parameter_count);
typedef void fakecuda_register_global_fn(const char *name, size_t bytes);

/* Sees each driver call first, with no lock held: its exported name, its return address, and the
 * host address of a host-device copy (else NULL). A result other than 0 fails the call with that
 * code and no effect. NULL removes the filter. */
typedef int fakecuda_filter(const char *name, const void *caller, const void *host);
typedef void fakecuda_set_filter_fn(fakecuda_filter *filter);

/* What is alive, over all devices and contexts. */
struct fakecuda_usage {
    size_t contexts, streams, events, pools;
    size_t device_bytes; /* without what is kept for streams */
    size_t pinned_bytes;
};
typedef void fakecuda_get_usage_fn(struct fakecuda_usage *usage);

/* Restarts the schedule as FAKECUDA_SEED does. */
typedef void fakecuda_set_seed_fn(uint64_t seed);

#endif
