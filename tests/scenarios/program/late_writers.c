/* Queued work writes an upload's source, so the source must not be read ahead of it. */
#include "scenario.h"

enum writer {
    HOST_FUNCTION,
    UNKNOWN_HOST_FUNCTION,
    CALLBACK,
    GRAPH,
    OTHER_STREAM,
    AWAITED_THREAD,
};

struct late_write {
    char *to;
    size_t bytes;
    atomic_uint *written; /* pinned or managed, if the GPU waits for it */
    pthread_t thread;
};

static void write_late(void *argument)
{
    struct late_write *write = argument;
    sleep_ns(hold_ns());
    pattern_fill(write->to, write->bytes, NEW);
    atomic_store(write->written, 1);
}

static void write_from_callback(CUstream on, CUresult status, void *argument)
{
    (void)on;
    (void)status;
    write_late(argument);
}

static void *write_from_thread(void *argument)
{
    write_late(argument);
    return NULL;
}

static void write_from_graph(CUstream on, struct late_write *write)
{
    CUgraph graph = NULL;
    CUgraphExec executable = NULL;
    CUDA_CHECK(cu.StreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    CUDA_CHECK(cu.LaunchHostFunc(stream, write_late, write));
    CUDA_CHECK(cu.StreamEndCapture(stream, &graph));
    CUDA_CHECK(cu.GraphInstantiateWithFlags(&executable, graph, 0));
    CUDA_CHECK(cu.GraphLaunch(executable, on));
}

static void write_from_other_stream(CUstream on, struct late_write *write)
{
    CUstream other = cuda_stream_create(CU_STREAM_NON_BLOCKING);
    CUevent written = NULL;
    CUDA_CHECK(cu.EventCreate(&written, CU_EVENT_DISABLE_TIMING));
    CUDA_CHECK(cu.LaunchHostFunc(other, write_late, write));
    CUDA_CHECK(cu.EventRecord(written, other));
    CUDA_CHECK(cu.StreamWaitEvent(on, written, 0));
    CUDA_CHECK(cu.StreamDestroy(other));
}

static void queue_writer(enum writer writer, CUstream on, struct late_write *write)
{
    switch (writer) {
    case HOST_FUNCTION:
        CUDA_CHECK(cu.LaunchHostFunc(on, write_late, write));
        break;
    case UNKNOWN_HOST_FUNCTION:
        cu.LaunchHostFunc = future_function("cuLaunchHostFunc");
        CUDA_CHECK(cu.LaunchHostFunc(on, write_late, write));
        break;
    case CALLBACK:
        CUDA_CHECK(cu.StreamAddCallback(on, write_from_callback, write, 0));
        break;
    case GRAPH:
        write_from_graph(on, write);
        break;
    case OTHER_STREAM:
        write_from_other_stream(on, write);
        break;
    case AWAITED_THREAD:
        CUDA_CHECK(
            cu.StreamWaitValue32(on, cuda_address(write->written), 1, CU_STREAM_WAIT_VALUE_EQ));
        write->thread = thread_start(write_from_thread, write);
        break;
    }
}

static void upload_behind_writer(enum writer writer, bool synchronous)
{
    heading(synchronous ? "synchronous" : "async, past what stock reads at once");
    size_t skipped = synchronous ? 0 : STOCK_BUFFER;
    struct copy upload = {false,
                          synchronous,
                          cuda_device_alloc(LARGE),
                          host_with(LARGE, OLD),
                          LARGE,
                          synchronous ? NULL : stream};
    struct late_write write = {.to = upload.host + skipped,
                               .bytes = LARGE - skipped,
                               .written = cuda_pinned_alloc(sizeof *write.written)};
    atomic_init(write.written, 0);
    queue_writer(writer, upload.stream, &write);
    expect("upload", copy_run(&cu, upload), CUDA_SUCCESS);
    expect_device("destination", upload.device + skipped, write.bytes, NEW);
    if (writer == AWAITED_THREAD)
        pthread_join(write.thread, NULL);
}

static void source_written_late(int writer)
{
    upload_behind_writer(writer, true);
    upload_behind_writer(writer, false);
}

static void overlap_resumes(int writer)
{
    upload_behind_writer(writer, false);
    copy_each_way();
}

/* Needs a device with PAGEABLE_MEMORY_ACCESS. */
static void kernel_writes_source(void)
{
    char *host = host_with(LARGE, OLD);
    CUdeviceptr device = cuda_device_alloc(LARGE);
    keep_busy(NULL);
    CUDA_CHECK(kernel_fill(&kernels, NULL, cuda_address(host), LARGE, NEW));
    expect("upload", cu.MemcpyHtoD(device, host, LARGE), CUDA_SUCCESS);
    expect_device("destination", device, LARGE, NEW);
}

/* A race that no program may rely on; it pins where the early read ends. */
static void async_upload_reads_in_two_parts(void)
{
    atomic_uint written = 0;
    struct late_write write = {.to = host_with(LARGE, OLD), .bytes = LARGE, .written = &written};
    CUdeviceptr device = cuda_device_alloc(LARGE);
    char *result = host_map(LARGE);
    CUDA_CHECK(cu.LaunchHostFunc(stream, write_late, &write));
    expect("upload", cu.MemcpyHtoDAsync(device, write.to, LARGE, stream), CUDA_SUCCESS);
    device_read(result, device, LARGE);
    observe("KiB read at once", (long long)(pattern_mismatch(result, LARGE, OLD) / KIB));
    pattern_fill(result, STOCK_BUFFER, NEW);
    expect_host("the rest", result, LARGE, NEW);
}

static void kernel_awaits_writer(int managed)
{
    CUdeviceptr address = 0;
    if (managed)
        CUDA_CHECK(cu.MemAllocManaged(&address, PAGE, CU_MEM_ATTACH_GLOBAL));
    struct kernel_flag *flag = managed ? cuda_pointer(address) : cuda_pinned_alloc(sizeof *flag);
    *flag = (struct kernel_flag){0};
    struct late_write write = {
        .to = host_with(LARGE, OLD), .bytes = LARGE, .written = &flag->raised};
    CUdeviceptr device = cuda_device_alloc(LARGE);
    CUDA_CHECK(kernel_wait_flag(&kernels, NULL, flag, PATIENCE));
    write.thread = thread_start(write_from_thread, &write);
    expect("upload", cu.MemcpyHtoD(device, write.to, LARGE), CUDA_SUCCESS);
    pthread_join(write.thread, NULL);
    expect_device("destination", device, LARGE, NEW);
}

/* Nothing is pinned before the upload, so only the host function can hold its read back. */
static void context_survives_destruction(void)
{
    atomic_uint written = 0;
    struct late_write write = {.to = host_with(LARGE, OLD), .bytes = LARGE, .written = &written};
    CUdeviceptr device = cuda_device_alloc(LARGE);
    keep_busy(NULL);
    CUDA_CHECK(cu.LaunchHostFunc(NULL, write_late, &write));
    expect("destroy the primary context", cu.CtxDestroy(primary), CUDA_ERROR_INVALID_CONTEXT);
    expect("upload", cu.MemcpyHtoD(device, write.to, LARGE), CUDA_SUCCESS);
    expect_device("destination", device, LARGE, NEW);
}

static const struct scenario scenarios[] = {
    {"source_written_by_host_function", .run_with = source_written_late, .variant = HOST_FUNCTION},
    {"source_written_by_callback", .run_with = source_written_late, .variant = CALLBACK},
    {"source_written_by_graph", .run_with = source_written_late, .variant = GRAPH},
    {"source_written_by_other_stream", .run_with = source_written_late, .variant = OTHER_STREAM},
    {"source_written_by_awaited_thread", .run_with = source_written_late,
     .variant = AWAITED_THREAD},
    {"overlap_resumes_after_host_function", .run_with = overlap_resumes, .variant = HOST_FUNCTION},
    {"kernel_writes_source", .run = kernel_writes_source},
    {"async_upload_reads_in_two_parts", .run = async_upload_reads_in_two_parts},
    {"source_written_by_unknown_function", .run_with = source_written_late,
     .variant = UNKNOWN_HOST_FUNCTION},
    {"kernel_awaits_pinned_flag", .run_with = kernel_awaits_writer, .variant = false},
    {"kernel_awaits_managed_flag", .run_with = kernel_awaits_writer, .variant = true},
    {"context_survives_destruction", .run = context_survives_destruction},
};
REGISTER(scenarios)
