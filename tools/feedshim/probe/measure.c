#include "probe/measure.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/clock.h"
#include "driver/driver.h"

/* Copies take turns among this many host buffers, so that each has left the CPU's caches by the
 * time it is used again. */
enum {
    BUFFERS = 3
};

/* X(name, suffix of the ABI that CUDA 11.3 uses) */
#define PROBE_FUNCTIONS(X)                                                                         \
    X(cuInit, )                                                                                    \
    X(cuDriverGetVersion, )                                                                        \
    X(cuDeviceGetCount, )                                                                          \
    X(cuDeviceGetName, )                                                                           \
    X(cuDeviceGetPCIBusId, )                                                                       \
    X(cuDeviceTotalMem, _v2)                                                                       \
    X(cuDevicePrimaryCtxRetain, )                                                                  \
    X(cuCtxSetCurrent, )                                                                           \
    X(cuCtxSynchronize, )                                                                          \
    X(cuMemAlloc, _v2)                                                                             \
    X(cuMemHostAlloc, )                                                                            \
    X(cuMemcpyHtoD, _v2)                                                                           \
    X(cuMemcpyDtoH, _v2)
#define FIRST_LOOKUP_VERSION 11030

struct session {
    struct probe *probe;
    void *library;
    struct driver_table cu;
    CUdeviceptr device_buffer;
};

static bool fail(const struct session *session, const char *what, const char *why)
{
    snprintf(session->probe->error, sizeof session->probe->error, "%s: %s", what, why);
    return false;
}

static bool check(const struct session *session, const char *call, CUresult result)
{
    if (result == CUDA_SUCCESS)
        return true;
    CUresult (*describe)(CUresult, const char **) = dlsym(session->library, "cuGetErrorString");
    const char *text = NULL;
    if (describe)
        describe(result, &text);
    char why[160];
    snprintf(why, sizeof why, "%s (CUDA error %d)", text ? text : "failed", result);
    return fail(session, call, why);
}

#define CALL(session, name, ...) check(session, #name, (session)->cu.name(__VA_ARGS__))

/* As the CUDA runtime does it: through cuGetProcAddress, or through dlsym before CUDA 11.3. */
static void *look_up(const struct session *session, const char *name, const char *symbol)
{
    cuGetProcAddress_fn *get_address = dlsym(session->library, "cuGetProcAddress");
    if (!get_address)
        return dlsym(session->library, symbol);
    void *function = NULL;
    get_address(name, &function, FIRST_LOOKUP_VERSION, 0);
    return function;
}

static bool load_driver(struct session *session)
{
#define FUNCTION_ROW(name, abi) {#name, #name #abi, (void **)&session->cu.name##abi},
    const struct {
        const char *name, *symbol;
        void **address;
    } functions[] = {PROBE_FUNCTIONS(FUNCTION_ROW)};
#undef FUNCTION_ROW
    session->library = dlopen("libcuda.so.1", RTLD_NOW);
    if (!session->library)
        return fail(session, "no NVIDIA driver", dlerror());
    for (size_t i = 0; i < sizeof functions / sizeof *functions; i++) {
        *functions[i].address = look_up(session, functions[i].name, functions[i].symbol);
        if (!*functions[i].address)
            return fail(session, "the driver is too old; it lacks", functions[i].name);
    }
    session->probe->fake_driver = dlsym(session->library, "fakecuda_get_usage") != NULL;
    return CALL(session, cuDriverGetVersion, &session->probe->driver_version);
}

static bool list_gpus(const struct session *session)
{
    struct probe *probe = session->probe;
    if (!CALL(session, cuInit, 0) || !CALL(session, cuDeviceGetCount, &probe->gpu_count))
        return false;
    for (int device = 0; device < probe->gpu_count && device < PROBE_GPUS; device++) {
        struct probe_gpu *gpu = &probe->gpus[device];
        if (!CALL(session, cuDeviceGetName, gpu->name, sizeof gpu->name, device) ||
            !CALL(session, cuDeviceTotalMem_v2, &gpu->bytes, device) ||
            !CALL(session, cuDeviceGetPCIBusId, gpu->bus_id, sizeof gpu->bus_id, device))
            return false;
    }
    return true;
}

static bool copy(const struct session *session, enum direction direction, char *host)
{
    size_t bytes = session->probe->bytes;
    bool issued = direction == DIRECTION_UPLOAD
                      ? CALL(session, cuMemcpyHtoD_v2, session->device_buffer, host, bytes)
                      : CALL(session, cuMemcpyDtoH_v2, host, session->device_buffer, bytes);
    return issued && check(session, "cuCtxSynchronize", session->cu.cuCtxSynchronize());
}

static int compare_times(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left;
    uint64_t b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

static bool measure_rates(const struct session *session, char *buffers, int count, double *rates)
{
    size_t bytes = session->probe->bytes;
    int turn = 0;
    for (int direction = 0; direction < DIRECTION_COUNT; direction++) {
        uint64_t times[PROBE_WARM_UPS + PROBE_REPEATS];
        for (size_t i = 0; i < sizeof times / sizeof *times; i++) {
            uint64_t start = clock_now_ns();
            if (!copy(session, direction, buffers + (size_t)(turn++ % count) * bytes))
                return false;
            times[i] = clock_now_ns() - start;
        }
        uint64_t *counted = times + PROBE_WARM_UPS;
        qsort(counted, PROBE_REPEATS, sizeof *counted, compare_times);
        uint64_t median_ns = counted[PROBE_REPEATS / 2];
        rates[direction] = (double)bytes * (double)NS_PER_S / (double)median_ns;
    }
    return true;
}

static bool check_round_trip(const struct session *session, char *from, char *to)
{
    size_t bytes = session->probe->bytes;
    for (uint64_t word = 0; word < bytes / sizeof word; word++)
        memcpy(from + word * sizeof word, &word, sizeof word);
    if (!copy(session, DIRECTION_UPLOAD, from) || !copy(session, DIRECTION_DOWNLOAD, to))
        return false;
    return memcmp(from, to, bytes) == 0 ||
           fail(session, "WRONG BYTES", "a buffer changed on its way to the GPU and back");
}

static bool measure_pageable(const struct session *session)
{
    size_t bytes = session->probe->bytes;
    char *buffers = malloc(BUFFERS * bytes);
    if (!buffers)
        return fail(session, "host buffers", "out of memory; try a smaller --size");
    memset(buffers, 1, BUFFERS * bytes);
    bool measured = check_round_trip(session, buffers, buffers + bytes) &&
                    measure_rates(session, buffers, BUFFERS, session->probe->pageable_rate);
    free(buffers);
    return measured;
}

/* One buffer will do: the CPU never touches it. */
static bool measure_pinned(const struct session *session)
{
    void *buffer;
    return CALL(session, cuMemHostAlloc, &buffer, session->probe->bytes, 0) &&
           measure_rates(session, buffer, 1, session->probe->pinned_rate);
}

void probe_measure(struct probe *probe)
{
    struct session session = {.probe = probe};
    if (!load_driver(&session))
        return;
    probe->stage = PROBE_DRIVER_LOADED;
    if (!list_gpus(&session))
        return;
    probe->stage = PROBE_GPUS_LISTED;
    if (probe->device >= probe->gpu_count) {
        fail(&session, "--device", "there is no such GPU");
        return;
    }
    CUcontext context;
    if (CALL(&session, cuDevicePrimaryCtxRetain, &context, probe->device) &&
        CALL(&session, cuCtxSetCurrent, context) &&
        CALL(&session, cuMemAlloc_v2, &session.device_buffer, probe->bytes) &&
        measure_pageable(&session) && (!probe->with_pinned || measure_pinned(&session)))
        probe->stage = PROBE_MEASURED;
}
