/* Copies keep their place among a stream's other work. */
#include <sys/mman.h>

#include "scenario.h"

static void source_gone_at_once(int unmap)
{
    char *host = host_with(LARGE, NEW);
    CUdeviceptr device = device_with(LARGE, OLD);
    keep_busy(stream);
    expect("upload", cu.MemcpyHtoDAsync(device, host, LARGE, stream), CUDA_SUCCESS);
    if (unmap)
        REQUIRE(munmap(host, LARGE) == 0);
    else
        for (size_t end = LARGE; end > 0; end -= PAGE) /* what is read last goes first */
            pattern_fill(host + end - PAGE, PAGE, OLD);
    expect_device("destination", device, LARGE, NEW);
}

static void download_read_at_once(int synchronous)
{
    static const size_t sizes[] = {8, 64 * KIB, LARGE};
    CUdeviceptr device = device_with(LARGE, OLD);
    CUstream on = synchronous ? NULL : stream;
    for (size_t i = 0; i < COUNT(sizes); i++) {
        struct copy copy = {true, synchronous, device, host_map(sizes[i]), sizes[i], on};
        keep_busy(on);
        CUDA_CHECK(kernel_fill(&kernels, on, device, sizes[i], NEW + i));
        expect("download", copy_run(&cu, copy), CUDA_SUCCESS);
        expect_host("destination", copy.host, sizes[i], NEW + i);
    }
}

static void upload_behind_reader(const char *title, CUstream reader, const struct cuda_api *api,
                                 struct copy upload)
{
    heading("%s", title);
    upload.host = host_with(LARGE, NEW);
    upload.device = device_with(LARGE, OLD);
    upload.bytes = LARGE;
    CUdeviceptr seen = cuda_device_alloc(LARGE);
    CUDA_CHECK(kernel_delayed_read(&kernels, reader, seen, upload.device, LARGE, hold_ns()));
    expect("upload", copy_run(api, upload), CUDA_SUCCESS);
    expect_device("what the kernel read", seen, LARGE, OLD);
    expect_device("destination", upload.device, LARGE, NEW);
}

/* In these three, the first check allocates pinned memory. Only a synchronous upload that comes
 * before it may read ahead. */
static void reader_on_same_stream(void)
{
    upload_behind_reader("nothing pinned yet", NULL, &cu, (struct copy){.synchronous = true});
    upload_behind_reader("non-blocking", stream, &cu, (struct copy){.stream = stream});
    upload_behind_reader("legacy", NULL, &cu, (struct copy){0});
    upload_behind_reader("legacy, synchronous", NULL, &cu, (struct copy){.synchronous = true});
}

static void reader_across_legacy_stream(void)
{
    CUstream blocking = cuda_stream_create(CU_STREAM_DEFAULT);
    upload_behind_reader("nothing pinned yet", blocking, &cu, (struct copy){.synchronous = true});
    upload_behind_reader("legacy behind blocking", blocking, &cu, (struct copy){0});
    upload_behind_reader("blocking behind legacy", NULL, &cu, (struct copy){.stream = blocking});
    upload_behind_reader("legacy behind per-thread", CU_STREAM_PER_THREAD, &cu,
                         (struct copy){.synchronous = true});
    upload_behind_reader("per-thread behind legacy", NULL, &cu_per_thread, (struct copy){0});
}

static void reader_on_per_thread_stream(void)
{
    CUstream own = CU_STREAM_PER_THREAD;
    upload_behind_reader("nothing pinned yet", own, &cu_per_thread,
                         (struct copy){.synchronous = true});
    upload_behind_reader("as stream 0", own, &cu_per_thread, (struct copy){0});
    upload_behind_reader("synchronous", own, &cu_per_thread, (struct copy){.synchronous = true});
    upload_behind_reader("by its handle", own, &cu, (struct copy){.stream = own});
}

/* Only the wait inside the stock upload makes this program right. */
static void pinned_download_then_upload(int across_legacy)
{
    char *pinned = cuda_pinned_alloc(MIB);
    char *host = host_with(LARGE, OLD);
    CUdeviceptr result = device_with(MIB, NEW);
    CUdeviceptr device = cuda_device_alloc(LARGE);
    CUstream first = across_legacy ? NULL : stream;
    CUstream second = across_legacy ? cuda_stream_create(CU_STREAM_DEFAULT) : stream;
    /* Far longer than the upload itself takes, the library's set-up included. */
    CUDA_CHECK(kernel_spin(&kernels, first, 10 * hold_ns()));
    CUDA_CHECK(cu.MemcpyDtoHAsync(pinned, result, MIB, first));
    expect("upload", cu.MemcpyHtoDAsync(device, host, LARGE, second), CUDA_SUCCESS);
    expect_host("earlier download", pinned, MIB, NEW);
    expect_device("destination", device, LARGE, OLD);
}

static void through_pinned_memory(int registered)
{
    char *pinned = registered ? host_map(LARGE) : cuda_pinned_alloc(LARGE);
    if (registered)
        CUDA_CHECK(cu.MemHostRegister(pinned, LARGE, 0));
    CUdeviceptr from = device_with(LARGE, NEW);
    CUdeviceptr to = device_with(LARGE, OLD);
    struct kernel_flag *gate = gate_close(stream);
    expect("download", cu.MemcpyDtoHAsync(pinned, from, LARGE, stream), CUDA_SUCCESS);
    expect("upload", cu.MemcpyHtoDAsync(to, pinned, LARGE, stream), CUDA_SUCCESS);
    gate_open(gate);
    expect_device("destination", to, LARGE, NEW);
}

enum earlier {
    NOTHING,
    WORK,
    WORK_AND_PINNING,
};

/* Stock leaves its last piece in flight, so only the library promises this. */
static void synchronous_upload_has_landed(int earlier)
{
    CUdeviceptr seen = cuda_device_alloc(LARGE);
    char *host = host_with(LARGE, NEW);
    CUdeviceptr device = device_with(LARGE, OLD);
    if (earlier == WORK_AND_PINNING)
        cuda_pinned_alloc(PAGE);
    if (earlier != NOTHING)
        keep_busy(NULL);
    expect("upload", cu.MemcpyHtoD(device, host, LARGE), CUDA_SUCCESS);
    CUDA_CHECK(kernel_transform(&kernels, stream, seen, device, LARGE, 0));
    CUDA_CHECK(cu.StreamSynchronize(stream));
    expect_device("seen from an unrelated stream", seen, LARGE, NEW);
}

static const struct scenario scenarios[] = {
    {"source_overwritten", .run_with = source_gone_at_once, .variant = false},
    {"source_unmapped", .run_with = source_gone_at_once, .variant = true},
    {"async_download_read_at_once", .run_with = download_read_at_once, .variant = false},
    {"sync_download_read_at_once", .run_with = download_read_at_once, .variant = true},
    {"reader_on_same_stream", .run = reader_on_same_stream},
    {"reader_across_legacy_stream", .run = reader_across_legacy_stream},
    {"reader_on_per_thread_stream", .run = reader_on_per_thread_stream},
    {"pinned_download_then_upload", .run_with = pinned_download_then_upload, .variant = false},
    {"pinned_download_across_legacy_stream", .run_with = pinned_download_then_upload,
     .variant = true},
    {"through_pinned_memory", .run_with = through_pinned_memory, .variant = false},
    {"through_registered_memory", .run_with = through_pinned_memory, .variant = true},
    {"sync_upload_has_landed", .run_with = synchronous_upload_has_landed, .variant = NOTHING},
    {"sync_upload_behind_work_has_landed", .run_with = synchronous_upload_has_landed,
     .variant = WORK},
    {"sync_upload_after_pinning_has_landed", .run_with = synchronous_upload_has_landed,
     .variant = WORK_AND_PINNING},
};
REGISTER(scenarios)
