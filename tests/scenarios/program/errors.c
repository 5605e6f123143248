/* Copies that the driver refuses or that meet a fault, and failures of the library's own. */
#include "scenario.h"

/* A copy in each of the four forms: upload or download, async or synchronous. */
#define FORMS 4
static struct copy copy_form(int form, CUdeviceptr device, char *host, size_t bytes)
{
    struct copy copy = {form & 1, form & 2, device, host, bytes, NULL};
    heading("%s %s", copy.synchronous ? "synchronous" : "async",
            copy.download ? "download" : "upload");
    return copy;
}

static void overrun(void)
{
    char *host = host_with(LARGE + 1, NEW);
    CUdeviceptr devices[] = {device_with(LARGE, OLD), device_with(LARGE, OLD),
                             device_with(LARGE, OLD)};
    for (int form = 0; form < FORMS; form++) {
        struct copy copy = copy_form(form, devices[1], host, LARGE + 1);
        expect("one byte too long", copy_run(&cu, copy), CUDA_ERROR_INVALID_VALUE);
        copy.device += MIB;
        copy.bytes = LARGE;
        expect("from the middle", copy_run(&cu, copy), CUDA_ERROR_INVALID_VALUE);
    }
    expect_host("host", host, LARGE + 1, NEW);
    for (size_t i = 0; i < COUNT(devices); i++)
        expect_device("device", devices[i], LARGE, OLD);
    copy_each_way();
}

static void fault_before_copy(int form)
{
    CUdeviceptr device = cuda_device_alloc(LARGE);
    expect("round trip", round_trip(stream, device, NEW), true);
    struct copy copy = copy_form(form, device, host_with(LARGE, OLD), LARGE);
    keep_busy(NULL);
    CUDA_CHECK(kernel_fault(&kernels, NULL));
    expect("copy", copy_run(&cu, copy), CUDA_ERROR_ILLEGAL_ADDRESS);
    expect("again", copy_run(&cu, copy), CUDA_ERROR_ILLEGAL_ADDRESS);
    expect("synchronize", cu.CtxSynchronize(), CUDA_ERROR_ILLEGAL_ADDRESS);
    expect_host("host", copy.host, LARGE, OLD);
}

static void partly_registered(int mib)
{
    char *host = host_map(LARGE);
    CUdeviceptr device = cuda_device_alloc(LARGE);
    CUDA_CHECK(cu.MemHostRegister(host + (size_t)mib * MIB, MIB, 0));
    bool refused = mib == 0;
    for (int form = 0; form < FORMS; form++) {
        struct copy copy = copy_form(form, device, host, LARGE);
        pattern_fill(host, LARGE, NEW);
        CUDA_CHECK(kernel_fill(&kernels, NULL, device, LARGE, OLD));
        expect("copy", copy_run(&cu, copy), refused ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS);
        expect_device("device", device, LARGE, refused || copy.download ? OLD : NEW);
        expect_host("host", host, LARGE, refused || !copy.download ? NEW : OLD);
    }
}

static void null_and_empty(void)
{
    char *host = host_with(LARGE, NEW);
    CUdeviceptr device = device_with(LARGE, OLD);
    for (int form = 0; form < FORMS; form++) {
        struct copy copy = copy_form(form, device, host, 0);
        expect("no bytes", copy_run(&cu, copy), CUDA_SUCCESS);
        copy.host = NULL;
        observe("no bytes, NULL host", copy_run(&cu, copy));
        copy.bytes = LARGE;
        expect("NULL host", copy_run(&cu, copy), CUDA_ERROR_INVALID_VALUE);
        copy.host = host;
        copy.device = 0;
        expect("NULL device", copy_run(&cu, copy), CUDA_ERROR_INVALID_VALUE);
    }
    expect_host("host", host, LARGE, NEW);
    expect_device("device", device, LARGE, OLD);
}

static void *copy_without_context(void *device)
{
    char *host = host_with(LARGE, NEW);
    for (int form = 0; form < FORMS; form++)
        expect("copy", copy_run(&cu, copy_form(form, *(CUdeviceptr *)device, host, LARGE)),
               CUDA_ERROR_INVALID_CONTEXT);
    CUcontext current = primary;
    CUDA_CHECK(cu.CtxGetCurrent(&current));
    expect("has a context now", current != NULL, false);
    expect_host("host", host, LARGE, NEW);
    return NULL;
}

static void no_context(void)
{
    CUdeviceptr device = device_with(LARGE, OLD);
    pthread_join(thread_start(copy_without_context, &device), NULL);
    expect_device("device", device, LARGE, OLD);
}

static void plain_copies(int without_threads)
{
    if (without_threads)
        forbid_new_threads();
    copy_each_way();
    copy_each_way();
}

static void *allocate_and_free(void *stop)
{
    CUDA_CHECK(cu.CtxSetCurrent(primary));
    for (size_t i = 0; !atomic_load((atomic_bool *)stop); i++) {
        CUDA_CHECK(cu.MemFree(cuda_device_alloc((1 + i % 4) * MIB)));
        available_bytes();
        sleep_ns(200 * MICROSECONDS);
    }
    return NULL;
}

static void uploads_beside_allocations(void)
{
    atomic_bool stop = false;
    CUdeviceptr device = cuda_device_alloc(LARGE);
    pthread_t allocator = thread_start(allocate_and_free, &stop);
    for (uint64_t i = 0; i < 8; i++) {
        if (i % 2)
            CUDA_CHECK(kernel_spin(&kernels, stream, 5 * MILLISECONDS));
        expect("round trip", round_trip(stream, device, i), true);
    }
    atomic_store(&stop, true);
    pthread_join(allocator, NULL);
}

static const struct scenario scenarios[] = {
    {"copy_overruns_allocation", .run = overrun},
    {"fault_before_async_upload", .run_with = fault_before_copy, .variant = 0},
    {"fault_before_async_download", .run_with = fault_before_copy, .variant = 1},
    {"fault_before_sync_upload", .run_with = fault_before_copy, .variant = 2},
    {"fault_before_sync_download", .run_with = fault_before_copy, .variant = 3},
    {"registered_at_start", .run_with = partly_registered, .variant = 0},
    {"registered_in_middle", .run_with = partly_registered, .variant = 3},
    {"registered_at_end", .run_with = partly_registered, .variant = LARGE / MIB - 1},
    {"null_and_empty_copies", .run = null_and_empty},
    {"copy_without_context", .run = no_context},
    {"plain_copies", .run_with = plain_copies, .variant = false},
    {"no_new_threads", .run_with = plain_copies, .variant = true},
    {"uploads_beside_allocations", .run = uploads_beside_allocations},
};
REGISTER(scenarios)
