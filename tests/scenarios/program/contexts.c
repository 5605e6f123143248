/* Several contexts and devices, and contexts and streams that end. */
#include "scenario.h"

#define ROUNDS 2

/* A context with what a round trip needs. */
struct site {
    CUcontext context;
    struct kernels kernels;
    CUstream stream;
    CUdeviceptr device;
    uint64_t seed;
    int failures;
};

/* Leaves the context current. */
static struct site site_create(CUcontext context, uint64_t seed)
{
    struct site site = {.context = context, .seed = seed};
    CUDA_CHECK(cu.CtxSetCurrent(context));
    kernels_load(&site.kernels);
    site.stream = cuda_stream_create(CU_STREAM_NON_BLOCKING);
    site.device = cuda_device_alloc(LARGE);
    return site;
}

/* On device 0 a new context; on any other, its primary one. */
static CUcontext second_context(CUdevice device)
{
    if (device != 0)
        return cuda_start(device);
    CUcontext context = NULL;
    CUDA_CHECK(cu.CtxCreate(&context, 0, device));
    return context;
}

static void site_copy(struct site *site)
{
    CUcontext current = NULL;
    CUDA_CHECK(cu.CtxSetCurrent(site->context));
    CUDA_CHECK(kernel_spin(&site->kernels, site->stream, hold_ns()));
    site->failures += !round_trip(site->stream, site->device, site->seed++);
    CUDA_CHECK(cu.CtxGetCurrent(&current));
    site->failures += current != site->context;
}

static void *site_copy_rounds(void *site)
{
    for (int i = 0; i < ROUNDS; i++)
        site_copy(site);
    return NULL;
}

static void two_contexts_one_thread(int device)
{
    struct site first = site_create(primary, 100);
    struct site second = site_create(second_context(device), 200);
    for (int i = 0; i < ROUNDS; i++) {
        site_copy(&first);
        site_copy(&second);
    }
    expect("failures", first.failures + second.failures, 0);

    heading("the first context's memory and stream while the second is current");
    observe("its memory", round_trip(second.stream, first.device, OLD));
    observe("its stream", round_trip(first.stream, second.device, NEW));
    observe("both", round_trip(first.stream, first.device, NEW));
}

static void two_contexts_two_threads(int device)
{
    struct site first = site_create(primary, 100);
    struct site second = site_create(second_context(device), 200);
    pthread_t thread = thread_start(site_copy_rounds, &first);
    site_copy_rounds(&second);
    pthread_join(thread, NULL);
    expect("failures", first.failures + second.failures, 0);
}

static void primary_context_ends(int reset)
{
    unsigned flags = 0;
    int active = 1;
    copy_each_way();
    expect("end", reset ? cu.DevicePrimaryCtxReset(0) : cu.DevicePrimaryCtxRelease(0),
           CUDA_SUCCESS);
    CUDA_CHECK(cu.DevicePrimaryCtxGetState(0, &flags, &active));
    expect("still active", active, false);
    scenario_start();
    copy_each_way();
}

static void release_that_is_not_last(void)
{
    cuda_start(0);
    copy_each_way();
    struct kernel_flag *gate = gate_close(stream);
    expect("release", cu.DevicePrimaryCtxRelease(0), CUDA_SUCCESS);
    gate_open(gate);
    copy_each_way();
}

static void context_destroyed(void)
{
    for (uint64_t i = 0; i < ROUNDS; i++) {
        struct site site = site_create(second_context(0), 100 * i);
        site_copy(&site);
        expect("failures", site.failures, 0);
        expect("destroy", cu.CtxDestroy(site.context), CUDA_SUCCESS);
    }
}

static void stream_destroyed_with_work(void)
{
    char *host = host_map(LARGE);
    CUdeviceptr device = cuda_device_alloc(3 * LARGE);
    for (size_t i = 0; i < 3; i++) {
        CUstream brief = cuda_stream_create(i % 2 ? CU_STREAM_DEFAULT : CU_STREAM_NON_BLOCKING);
        pattern_fill(host, LARGE, NEW + i);
        keep_busy(brief);
        expect("upload", cu.MemcpyHtoDAsync(device + i * LARGE, host, LARGE, brief), CUDA_SUCCESS);
        keep_busy(brief);
        expect("destroy", cu.StreamDestroy(brief), CUDA_SUCCESS);
    }
    for (size_t i = 0; i < 3; i++)
        expect_device("destination", device + i * LARGE, LARGE, NEW + i);
}

static const struct scenario scenarios[] = {
    {"two_contexts_one_thread", .run_with = two_contexts_one_thread, .variant = 0},
    {"two_contexts_two_threads", .run_with = two_contexts_two_threads, .variant = 0},
    {"two_devices_one_thread", .run_with = two_contexts_one_thread, .variant = 1},
    {"two_devices_two_threads", .run_with = two_contexts_two_threads, .variant = 1},
    {"primary_context_reset", .run_with = primary_context_ends, .variant = true},
    {"primary_context_last_release", .run_with = primary_context_ends, .variant = false},
    {"primary_context_earlier_release", .run = release_that_is_not_last},
    {"context_destroyed", .run = context_destroyed},
    {"stream_destroyed_with_work", .run = stream_destroyed_with_work},
};
REGISTER(scenarios)
