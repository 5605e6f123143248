/* Graph capture, which almost any added driver call would spoil. */
#include "scenario.h"

static CUgraphExec capture_finish(CUstream captured)
{
    CUgraph graph = NULL;
    CUgraphExec executable = NULL;
    CUDA_CHECK(cu.StreamEndCapture(captured, &graph));
    CUDA_CHECK(cu.GraphInstantiateWithFlags(&executable, graph, 0));
    return executable;
}

static void copy_inside_capture(void)
{
    char *input = host_with(LARGE, OLD);
    char *output = host_with(LARGE, OLD);
    CUdeviceptr device = cuda_device_alloc(LARGE);
    expect("round trip before", round_trip(stream, device, 0), true);
    CUDA_CHECK(cu.StreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    expect("upload", cu.MemcpyHtoDAsync(device, input, LARGE, stream), CUDA_SUCCESS);
    expect("download", cu.MemcpyDtoHAsync(output, device, LARGE, stream), CUDA_SUCCESS);
    CUgraphExec executable = capture_finish(stream);
    expect_device("device before any replay", device, LARGE, 0);
    for (uint64_t seed = NEW; seed < NEW + 2; seed++) {
        pattern_fill(input, LARGE, seed);
        expect("replay", cu.GraphLaunch(executable, stream), CUDA_SUCCESS);
        CUDA_CHECK(cu.StreamSynchronize(stream));
        expect_host("output", output, LARGE, seed);
    }
    expect("round trip after", round_trip(stream, device, 0), true);
}

static void copy_beside_capture(int staged_before)
{
    CUstream captured = cuda_stream_create(CU_STREAM_DEFAULT);
    CUdeviceptr filled = cuda_device_alloc(MIB);
    struct background_copy upload = {
        .copy = {false, false, device_with(LARGE, OLD), host_with(LARGE, NEW), LARGE, stream}};
    if (staged_before)
        copy_each_way();
    CUDA_CHECK(cu.StreamBeginCapture(captured, CU_STREAM_CAPTURE_MODE_GLOBAL));
    CUDA_CHECK(kernel_fill(&kernels, captured, filled, MIB, NEW));
    copy_start(&upload);
    expect("upload", copy_finish(&upload), CUDA_SUCCESS);
    available_bytes();
    expect("replay", cu.GraphLaunch(capture_finish(captured), captured), CUDA_SUCCESS);
    expect_device("the graph's output", filled, MIB, NEW);
    expect_device("destination", upload.copy.device, LARGE, NEW);
}

/* The copy is under way, waiting for its stream, when the capture begins. A real driver makes
 * the capture wait for the copy, so only the library promises the result. */
static void capture_begins_mid_copy(int download)
{
    CUstream captured = cuda_stream_create(CU_STREAM_NON_BLOCKING);
    struct background_copy waiting = {
        .copy = {download, false, device_with(LARGE, OLD), host_with(LARGE, NEW), LARGE, stream}};
    struct kernel_flag *gate = gate_close(stream);
    copy_start(&waiting);
    CUDA_CHECK(cu.StreamBeginCapture(captured, CU_STREAM_CAPTURE_MODE_GLOBAL));
    CUDA_CHECK(kernel_empty(&kernels, captured));
    gate_open(gate);
    expect("copy", copy_finish(&waiting), CUDA_SUCCESS);
    available_bytes();
    expect("replay", cu.GraphLaunch(capture_finish(captured), captured), CUDA_SUCCESS);
    expect_device("device", waiting.copy.device, LARGE, download ? OLD : NEW);
    expect_host("host", waiting.copy.host, LARGE, download ? OLD : NEW);
}

/* Once a blocking stream captures, any use of the legacy stream spoils the capture. */
static void capture_begins_mid_legacy_copy(int download)
{
    CUstream captured = cuda_stream_create(CU_STREAM_DEFAULT);
    CUgraph graph = NULL;
    struct background_copy waiting = {
        .copy = {download, true, device_with(LARGE, OLD), host_with(LARGE, NEW), LARGE, NULL}};
    CUDA_CHECK(kernel_spin(&kernels, NULL, 2 * hold_ns()));
    copy_start(&waiting);
    expect("begin", cu.StreamBeginCapture(captured, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL),
           CUDA_SUCCESS);
    expect("launch", kernel_empty(&kernels, captured), CUDA_SUCCESS);
    expect("copy", copy_finish(&waiting), CUDA_SUCCESS);
    expect("end", cu.StreamEndCapture(captured, &graph), CUDA_SUCCESS);
    expect_device("device", waiting.copy.device, LARGE, download ? OLD : NEW);
    expect_host("host", waiting.copy.host, LARGE, download ? OLD : NEW);
}

static void capture_through_unknown_function(int after_staging)
{
    if (after_staging) {
        scenario_start();
        copy_each_way();
    }
    for (int i = 0; i < 2; i++) /* still one warning */
        cu.StreamBeginCapture = future_function("cuStreamBeginCapture");
    if (!after_staging)
        scenario_start();
    copy_inside_capture();
}

static const struct scenario scenarios[] = {
    {"copy_inside_capture", .run = copy_inside_capture},
    {"first_copy_beside_capture", .run_with = copy_beside_capture, .variant = false},
    {"later_copy_beside_capture", .run_with = copy_beside_capture, .variant = true},
    {"capture_begins_mid_upload", .run_with = capture_begins_mid_copy, .variant = false},
    {"capture_begins_mid_download", .run_with = capture_begins_mid_copy, .variant = true},
    {"capture_begins_mid_legacy_upload", .run_with = capture_begins_mid_legacy_copy,
     .variant = false},
    {"capture_begins_mid_legacy_download", .run_with = capture_begins_mid_legacy_copy,
     .variant = true},
    {"unknown_capture_before_init", .run_with = capture_through_unknown_function, .variant = false,
     .starts_cuda = true},
    {"unknown_capture_after_staging", .run_with = capture_through_unknown_function, .variant = true,
     .starts_cuda = true},
};
REGISTER(scenarios)
