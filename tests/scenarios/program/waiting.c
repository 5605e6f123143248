/* Which calls wait for queued kernels. Those that do not are called while a kernel waits for the
 * host, where a wait that the library added would be a deadlock. */
#include "scenario.h"

static void flag_after_small_upload(int kib)
{
    size_t bytes = (size_t)kib * KIB;
    char *host = host_with(bytes, NEW);
    CUdeviceptr device = device_with(bytes, OLD);
    struct kernel_flag *gate = gate_close(stream);
    expect("upload", cu.MemcpyHtoDAsync(device, host, bytes, stream), CUDA_SUCCESS);
    pattern_fill(host, bytes, OLD);
    gate_open(gate);
    expect_device("destination", device, bytes, NEW);
}

static void flag_after_mem_get_info(int staging_in_use)
{
    struct background_copy upload = {
        .copy = {false, false, cuda_device_alloc(LARGE), host_with(LARGE, NEW), LARGE, stream}};
    keep_busy(stream);
    expect("round trip", round_trip(stream, upload.copy.device, OLD), true);
    struct kernel_flag *gate = gate_close(stream);
    if (staging_in_use)
        copy_start(&upload);
    available_bytes();
    gate_open(gate);
    if (staging_in_use)
        expect("upload", copy_finish(&upload), CUDA_SUCCESS);
    expect_device("destination", upload.copy.device, LARGE, staging_in_use ? NEW : OLD);
}

/* In these two, the library sets itself up while the kernel waits. */
static void flag_after_first_mem_get_info(void)
{
    struct kernel_flag *gate = gate_close(stream);
    available_bytes();
    gate_open(gate);
    copy_each_way();
}

static void flag_after_first_copies(int legacy)
{
    CUdeviceptr device = cuda_device_alloc(LARGE);
    struct kernel_flag *gate = gate_close(legacy ? NULL : cuda_stream_create(CU_STREAM_DEFAULT));
    expect("round trip on an idle stream", round_trip(stream, device, OLD), true);
    keep_busy(stream);
    expect("round trip behind work", round_trip(stream, device, NEW), true);
    gate_open(gate);
}

/* Another thread's copy is stuck behind the kernel, with whatever it holds. A real driver makes
 * this thread wait for that copy, so only the library promises the result. */
static void flag_after_copy_beside_stuck_one(int download)
{
    CUdeviceptr device = cuda_device_alloc(LARGE);
    struct background_copy stuck = {.copy = {download, false, device_with(LARGE, OLD),
                                             host_with(LARGE, NEW), LARGE,
                                             cuda_stream_create(CU_STREAM_NON_BLOCKING)}};
    struct kernel_flag *gate = gate_close(stuck.copy.stream);
    copy_start(&stuck);
    keep_busy(stream);
    expect("round trip", round_trip(stream, device, NEW + 1), true);
    gate_open(gate);
    expect("stuck copy", copy_finish(&stuck), CUDA_SUCCESS);
    expect_host("its host side", stuck.copy.host, LARGE, download ? OLD : NEW);
    expect_device("its device side", stuck.copy.device, LARGE, download ? OLD : NEW);
}

/* Had they gone to the legacy stream, these copies would wait for the blocking one. */
static void flag_after_per_thread_copies(void)
{
    struct copy copy = {
        .device = cuda_device_alloc(LARGE), .host = host_map(LARGE), .bytes = LARGE};
    struct kernel_flag *gate = gate_close(cuda_stream_create(CU_STREAM_DEFAULT));
    for (int synchronous = 0; synchronous < 2; synchronous++) {
        copy.synchronous = synchronous;
        copy.download = false;
        pattern_fill(copy.host, LARGE, NEW + synchronous);
        expect("upload", copy_run(&cu_per_thread, copy), CUDA_SUCCESS);
        copy.download = true;
        pattern_fill(copy.host, LARGE, OLD);
        expect("download", copy_run(&cu_per_thread, copy), CUDA_SUCCESS);
        expect_host("round trip", copy.host, LARGE, NEW + synchronous);
    }
    gate_open(gate);
}

static void flag_after_allocations(void)
{
    CUdeviceptr device = 0;
    struct kernel_flag *gate = gate_close(NULL);
    expect("cuMemAlloc", cu.MemAlloc(&device, LARGE), CUDA_SUCCESS);
    expect("cuMemHostRegister", cu.MemHostRegister(host_map(LARGE), LARGE, 0), CUDA_SUCCESS);
    gate_open(gate);
}

static void expect_upload_to_wait(const char *title, struct copy upload, int calls)
{
    heading("%s", title);
    upload.host = host_with(upload.bytes, NEW);
    upload.device = cuda_device_alloc(upload.bytes);
    CUevent earlier_work = keep_busy(NULL);
    for (int i = 0; i < calls; i++)
        expect("upload", copy_run(&cu, upload), CUDA_SUCCESS);
    expect("earlier work", cu.EventQuery(earlier_work), CUDA_SUCCESS);
    expect_device("destination", upload.device, upload.bytes, NEW);
}

static void uploads_wait(int synchronous)
{
    if (synchronous) {
        expect_upload_to_wait("1 MiB", (struct copy){.synchronous = true, .bytes = MIB}, 1);
        expect_upload_to_wait("large", (struct copy){.synchronous = true, .bytes = LARGE}, 1);
        return;
    }
    expect_upload_to_wait("3 MiB", (struct copy){.bytes = 3 * MIB}, 1);
    expect_upload_to_wait("three of 1 MiB", (struct copy){.bytes = MIB}, 3);
}

static void free_waits(void)
{
    CUdeviceptr device = cuda_device_alloc(LARGE);
    CUevent earlier_work = keep_busy(stream);
    expect("free", cu.MemFree(device), CUDA_SUCCESS);
    expect("earlier work", cu.EventQuery(earlier_work), CUDA_SUCCESS);
}

/* For eager mode: stock would wait here. */
static void flag_after_large_uploads(void)
{
    char *host = host_map(LARGE);
    CUdeviceptr device = cuda_device_alloc(LARGE);
    CUdeviceptr seen = cuda_device_alloc(2 * LARGE);
    struct kernel_flag *gate = gate_close(stream);
    for (size_t step = 0; step < 2; step++) {
        pattern_fill(host, LARGE, NEW + step);
        expect("upload", cu.MemcpyHtoDAsync(device, host, LARGE, stream), CUDA_SUCCESS);
        CUDA_CHECK(kernel_transform(&kernels, stream, seen + step * LARGE, device, LARGE, 0));
    }
    pattern_fill(host, LARGE, OLD);
    gate_open(gate);
    expect_device("first batch", seen, LARGE, NEW);
    expect_device("second batch", seen + LARGE, LARGE, NEW + 1);
}

static void synchronize_after_upload_waits(void)
{
    char *host = host_with(LARGE, NEW);
    char *pinned = cuda_pinned_alloc(LARGE);
    CUdeviceptr device = device_with(LARGE, OLD);
    CUevent earlier_work = keep_busy(stream);
    expect("upload", cu.MemcpyHtoDAsync(device, host, LARGE, stream), CUDA_SUCCESS);
    expect("synchronize", cu.StreamSynchronize(stream), CUDA_SUCCESS);
    expect("earlier work", cu.EventQuery(earlier_work), CUDA_SUCCESS);
    CUDA_CHECK(cu.MemcpyDtoH(pinned, device, LARGE));
    expect_host("seen from an unrelated stream", pinned, LARGE, NEW);
}

/* The library expects no wait here, and uses a cheaper clock. */
static void wait_after_tiny_copy(void)
{
    char byte;
    CUdeviceptr device = device_with(PAGE, OLD);
    CUDA_CHECK(kernel_spin(&kernels, stream, 500 * MILLISECONDS));
    expect("download", cu.MemcpyDtoH(&byte, device, 1), CUDA_SUCCESS);
    expect("wait", cu.StreamSynchronize(stream), CUDA_SUCCESS);
}

/* To free a cached block would be to wait for the kernel. */
static void flag_with_cached_block(int capture)
{
    CUstream captured = cuda_stream_create(CU_STREAM_NON_BLOCKING);
    CUgraph graph = NULL;
    CUDA_CHECK(cu.MemFree(cuda_device_alloc(MIB)));
    struct kernel_flag *gate = gate_close(stream);
    if (capture) {
        CUDA_CHECK(cu.StreamBeginCapture(captured, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
        CUDA_CHECK(cu.StreamEndCapture(captured, &graph));
    } else {
        available_bytes();
    }
    gate_open(gate);
    CUDA_CHECK(cu.StreamSynchronize(stream));
}

/* Ending a context takes the device's pool, so an upload that waits must have let go of it. */
static void flag_after_other_context_ends(void)
{
    CUcontext other = NULL;
    struct background_copy stuck = {
        .copy = {false, false, cuda_device_alloc(LARGE), host_with(LARGE, NEW), LARGE, stream}};
    CUDA_CHECK(cu.CtxCreate(&other, 0, 0));
    CUDA_CHECK(cu.MemcpyHtoD(cuda_device_alloc(MIB), stuck.copy.host, MIB));
    CUDA_CHECK(cu.CtxPopCurrent(&other));
    struct kernel_flag *gate = gate_close(stream);
    copy_start(&stuck);
    expect("destroy", cu.CtxDestroy(other), CUDA_SUCCESS);
    gate_open(gate);
    expect("upload", copy_finish(&stuck), CUDA_SUCCESS);
    expect_device("destination", stuck.copy.device, LARGE, NEW);
}

static const struct scenario scenarios[] = {
    {"flag_after_1_mib_upload", .run_with = flag_after_small_upload, .variant = 1024},
    {"flag_after_2_mib_upload", .run_with = flag_after_small_upload, .variant = 2048},
    {"flag_after_mem_get_info", .run_with = flag_after_mem_get_info, .variant = false},
    {"flag_after_mem_get_info_mid_upload", .run_with = flag_after_mem_get_info, .variant = true},
    {"flag_after_first_mem_get_info", .run = flag_after_first_mem_get_info},
    {"flag_after_first_copies", .run_with = flag_after_first_copies, .variant = false},
    {"flag_on_legacy_stream", .run_with = flag_after_first_copies, .variant = true},
    {"flag_beside_stuck_upload", .run_with = flag_after_copy_beside_stuck_one, .variant = false},
    {"flag_beside_stuck_download", .run_with = flag_after_copy_beside_stuck_one, .variant = true},
    {"flag_after_per_thread_copies", .run = flag_after_per_thread_copies},
    {"allocations_do_not_wait", .run = flag_after_allocations},
    {"async_uploads_wait", .run_with = uploads_wait, .variant = false},
    {"sync_uploads_wait", .run_with = uploads_wait, .variant = true},
    {"free_waits", .run = free_waits},
    {"eager_runs_ahead", .run = flag_after_large_uploads},
    {"synchronize_after_upload_waits", .run = synchronize_after_upload_waits},
    {"wait_after_tiny_copy", .run = wait_after_tiny_copy},
    {"flag_after_other_context_ends", .run = flag_after_other_context_ends},
    {"cache_flag_after_mem_get_info", .run_with = flag_with_cached_block, .variant = false},
    {"cache_flag_after_capture", .run_with = flag_with_cached_block, .variant = true},
};
REGISTER(scenarios)
