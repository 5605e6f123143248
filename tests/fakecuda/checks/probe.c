/* Makes one mistake that the fake driver exists to expose, or asks one question of it, and prints
 * the answer. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../../support/kernels.h"

#define BYTES (4 * KIB)
#define ROUNDS 200

static struct kernels kernels;
static CUstream stream, other;
static CUdeviceptr device;
static uint8_t *pinned;
static struct kernel_flag *gate;

static void close_gate(CUstream gated)
{
    gate->raised = 0;
    CUDA_CHECK(kernel_wait_flag(&kernels, gated, gate, 30 * SECONDS));
}

static int first_device_byte(void)
{
    uint8_t byte;
    gate->raised = 1;
    CUDA_CHECK(cu.CtxSynchronize());
    CUDA_CHECK(cu.MemcpyDtoH(&byte, device, 1));
    return byte;
}

static int change_source_after_upload(uint8_t *source)
{
    source[0] = 1;
    close_gate(stream);
    CUDA_CHECK(cu.MemcpyHtoDAsync(device, source, BYTES, stream));
    source[0] = 2;
    return first_device_byte();
}

static int pinned_source_changed(void)
{
    return change_source_after_upload(pinned);
}

static int pageable_source_changed(void)
{
    static uint8_t pageable[BYTES];
    return change_source_after_upload(pageable);
}

/* Bit N is set if the write of N ever came last. */
static int race(CUstream first, CUstream second)
{
    int winners = 0;
    for (int round = 0; round < ROUNDS; round++) {
        CUDA_CHECK(cu.MemsetD8Async(device, 0, 1, first));
        CUDA_CHECK(cu.MemsetD8Async(device, 1, 1, second));
        winners |= 1 << first_device_byte();
    }
    return winners;
}

static int race_of_unordered_streams(void)
{
    return race(stream, other);
}

static int race_of_legacy_and_blocking(void)
{
    CUstream blocking = cuda_stream_create(CU_STREAM_DEFAULT);
    return race(NULL, blocking) | race(blocking, NULL) | race(CU_STREAM_PER_THREAD, NULL);
}

static int legacy_query_beside_blocking_work(void)
{
    close_gate(cuda_stream_create(CU_STREAM_DEFAULT));
    return cu.StreamQuery(NULL);
}

static void *query_other(void *context)
{
    CUDA_CHECK(cu.CtxSetCurrent(context));
    cu.StreamQuery(other);
    return NULL;
}

static int capture_beside_query(unsigned mode)
{
    CUcontext context;
    CUgraph graph;
    pthread_t thread;
    CUDA_CHECK(cu.CtxGetCurrent(&context));
    CUDA_CHECK(cu.StreamBeginCapture(stream, mode));
    if (pthread_create(&thread, NULL, query_other, context))
        abort();
    pthread_join(thread, NULL);
    return cu.StreamEndCapture(stream, &graph);
}

static int global_capture_beside_query(void)
{
    return capture_beside_query(CU_STREAM_CAPTURE_MODE_GLOBAL);
}

static int local_capture_beside_query(void)
{
    return capture_beside_query(CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
}

static int handle_is_reused(void)
{
    CUDA_CHECK(cu.StreamDestroy(stream));
    return cuda_stream_create(CU_STREAM_DEFAULT) == stream;
}

static int query_destroyed_stream(void)
{
    CUDA_CHECK(cu.StreamDestroy(stream));
    return cu.StreamQuery(stream);
}

static int query_event_after_reset(void)
{
    CUevent event;
    CUDA_CHECK(cu.EventCreate(&event, CU_EVENT_DEFAULT));
    CUDA_CHECK(cu.DevicePrimaryCtxReset(0));
    return cu.EventQuery(event);
}

static int use_before_stream_allocates(void)
{
    CUdeviceptr pooled;
    close_gate(stream);
    CUDA_CHECK(cu.MemAllocAsync(&pooled, BYTES, stream));
    CUDA_CHECK(cu.MemcpyHtoDAsync(pooled, pinned, BYTES, other));
    return cu.StreamSynchronize(other);
}

static int host_reads_device_address(void)
{
    return *(volatile uint8_t *)cuda_pointer(device);
}

#define PROBE(function)                                                                            \
    {                                                                                              \
#function, function                                                                        \
    }
static const struct {
    const char *name;
    int (*run)(void);
} probes[] = {
    PROBE(pinned_source_changed),
    PROBE(pageable_source_changed),
    PROBE(race_of_unordered_streams),
    PROBE(race_of_legacy_and_blocking),
    PROBE(legacy_query_beside_blocking_work),
    PROBE(global_capture_beside_query),
    PROBE(local_capture_beside_query),
    PROBE(handle_is_reused),
    PROBE(query_destroyed_stream),
    PROBE(query_event_after_reset),
    PROBE(use_before_stream_allocates),
    PROBE(host_reads_device_address),
};

int main(int count, char **arguments)
{
    cuda_start(0);
    kernels_load(&kernels);
    stream = cuda_stream_create(CU_STREAM_NON_BLOCKING);
    other = cuda_stream_create(CU_STREAM_NON_BLOCKING);
    device = cuda_device_alloc(BYTES);
    pinned = cuda_pinned_alloc(BYTES);
    gate = cuda_pinned_alloc(sizeof *gate);
    for (size_t i = 0; count == 2 && i < sizeof probes / sizeof *probes; i++) {
        if (strcmp(arguments[1], probes[i].name) == 0) {
            printf("%d\n", probes[i].run());
            gate->raised = 1;
            return EXIT_SUCCESS;
        }
    }
    (void)fprintf(stderr, "usage: %s PROBE\n", arguments[0]);
    return 2;
}
