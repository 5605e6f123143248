/* A loop with planted starvation. It prints, as JSON, the truth as it measured it itself. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../support/kernels.h"
#include "common/clock.h"
#include "plan.h"

#define DEVICES_MAX 2
#define SLEEPS_LISTED 8
/* A site must be this function, not one that it was inlined into or that it jumped to. */
#define SITE __attribute__((noinline))

static struct plan plan;
static CUcontext contexts[DEVICES_MAX];
static struct kernels kernels[DEVICES_MAX];
static CUstream stream, upload_stream;
static CUevent uploaded, consumed;
static CUgraphExec graph;
static CUdeviceptr device_buffer;
static void *host_buffer;

static struct {
    uint64_t first_launch_ns, slept_ns, computed_ns;
    uint64_t sleeps, sleep_start_ns[SLEEPS_LISTED];
} truth;

static void sleep_us(uint64_t microseconds)
{
    uint64_t ns = microseconds * NS_PER_US;
    nanosleep(&(struct timespec){(time_t)(ns / NS_PER_S), (long)(ns % NS_PER_S)}, NULL);
}

static void launch_plainly(void)
{
    for (uint64_t i = 0; i < plan.kernels; i++)
        CUDA_CHECK(kernel_spin(&kernels[0], stream, plan.kernel_us * NS_PER_US));
}

static void capture_graph(void)
{
    CUgraph captured;
    CUDA_CHECK(cu.StreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    launch_plainly();
    CUDA_CHECK(cu.StreamEndCapture(stream, &captured));
    CUDA_CHECK(cu.GraphInstantiateWithFlags(&graph, captured, 0));
}

static void set_up_device(void)
{
    for (int device = (int)plan.devices - 1; device >= 0; device--) {
        contexts[device] = cuda_start(device);
        kernels_load(&kernels[device]);
    }
    unsigned flags = plan.non_blocking ? CU_STREAM_NON_BLOCKING : CU_STREAM_DEFAULT;
    if (plan.non_blocking || plan.blocking)
        stream = cuda_stream_create(flags);
    else
        stream = plan.per_thread ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
    upload_stream = plan.prefetch ? cuda_stream_create(flags) : stream;
    CUDA_CHECK(cu.EventCreate(&uploaded, CU_EVENT_DISABLE_TIMING));
    CUDA_CHECK(cu.EventCreate(&consumed, CU_EVENT_DISABLE_TIMING));

    size_t bytes = plan.upload + plan.download + 1;
    device_buffer = cuda_device_alloc(bytes);
    if (!host_buffer) {
        host_buffer = plan.pinned ? cuda_pinned_alloc(bytes) : malloc(bytes);
        if (!host_buffer)
            exit(1);
        memset(host_buffer, 1, bytes);
    }
    /* The first large copy sets up the pool, which is no part of a step. */
    if (plan.upload)
        CUDA_CHECK(cu.MemcpyHtoD(device_buffer, host_buffer, plan.upload));
    if (plan.graph)
        capture_graph();
}

static void work_on_host(uint64_t step)
{
    uint64_t start_ns = clock_now_ns();
    if (plan.sleep_us && step % plan.sleep_every == 0) {
        sleep_us(plan.sleep_us);
        truth.slept_ns += clock_now_ns() - start_ns;
        if (truth.sleeps < SLEEPS_LISTED)
            truth.sleep_start_ns[truth.sleeps++] = start_ns;
    }
    start_ns = clock_now_ns();
    while (clock_now_ns() - start_ns < plan.compute_us * NS_PER_US)
        continue;
    truth.computed_ns += clock_now_ns() - start_ns;
}

SITE static void upload_batch(void)
{
    if (plan.prefetch) {
        CUDA_CHECK(cu.StreamWaitEvent(upload_stream, consumed, 0));
        CUDA_CHECK(cu.EventRecord(consumed, stream));
        CUDA_CHECK(cu.StreamWaitEvent(stream, uploaded, 0));
    }
    CUDA_CHECK(cu.MemcpyHtoDAsync(device_buffer, host_buffer, plan.upload, upload_stream));
    if (plan.prefetch)
        CUDA_CHECK(cu.EventRecord(uploaded, upload_stream));
}

static void launch(void)
{
    if (graph)
        CUDA_CHECK(cu.GraphLaunch(graph, stream));
    else
        launch_plainly();
    if (!truth.first_launch_ns)
        truth.first_launch_ns = clock_now_ns();
    for (uint64_t device = 1; device < plan.devices; device++) {
        CUDA_CHECK(cu.CtxSetCurrent(contexts[device]));
        CUDA_CHECK(kernel_spin(&kernels[device], NULL, plan.kernel_us * NS_PER_US / 2));
        CUDA_CHECK(cu.CtxSetCurrent(contexts[0]));
    }
}

SITE static void run_step(void)
{
    CUdeviceptr scratch = 0;
    if (plan.allocate)
        CUDA_CHECK(cu.MemAlloc(&scratch, plan.allocate));
    if (plan.upload)
        upload_batch();
    launch();
    if (scratch)
        CUDA_CHECK(cu.MemFree(scratch));
    if (plan.download)
        CUDA_CHECK(cu.MemcpyDtoH(host_buffer, device_buffer, plan.download));
    if (plan.sync)
        CUDA_CHECK(cu.StreamSynchronize(stream));
}

static double seconds(uint64_t ns)
{
    return (double)ns / (double)NS_PER_S;
}

static void print_truth(uint64_t start_ns, uint64_t end_ns)
{
    uint64_t busy_ns = plan.steps * plan.kernels * plan.kernel_us * NS_PER_US;
    printf("{\"startup_s\": %f, \"window_s\": %f, \"busy_s\": %f, \"slept_s\": %f, "
           "\"computed_s\": %f, \"sleeps_at_s\": [",
           seconds(truth.first_launch_ns - start_ns), seconds(end_ns - truth.first_launch_ns),
           seconds(busy_ns), seconds(truth.slept_ns), seconds(truth.computed_ns));
    for (uint64_t i = 0; i < truth.sleeps; i++)
        printf("%s%f", i ? ", " : "", seconds(truth.sleep_start_ns[i] - truth.first_launch_ns));
    printf("]}\n");
}

int main(int count, char **arguments)
{
    (void)count;
    uint64_t start_ns = clock_now_ns();
    plan = plan_read(arguments + 1);
    if (!plan.steps || !plan.sleep_every || !plan.devices || plan.devices > DEVICES_MAX)
        return 2;
    set_up_device();
    sleep_us(plan.startup_us);
    for (uint64_t step = 0; step < plan.steps; step++) {
        if (step)
            work_on_host(step);
        run_step();
        if (plan.renew) {
            CUDA_CHECK(cu.DevicePrimaryCtxReset(0));
            set_up_device();
        }
    }
    CUDA_CHECK(cu.CtxSynchronize());
    print_truth(start_ns, clock_now_ns());
    sleep_us(plan.tail_us);
    return 0;
}
