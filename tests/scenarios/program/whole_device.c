/* The program can have all the device memory that it could have had without the library. These
 * need the device to themselves. */
#include <stdlib.h>
#include <unistd.h>

#include "vmm.h"

/* Large enough to stand out from what the driver keeps for a stream or an event. */
#define BATCH (16 * MIB)
#define MAX_SHORTFALL (512 * MIB)

enum claim {
    CLAIM_ALLOC,
    CLAIM_PITCHED,
    CLAIM_VMM,
    CLAIM_STREAM_ORDERED,
    CLAIM_INFO,
};

static size_t available_granule_bytes(void)
{
    return available_bytes() / VMM_GRANULE * VMM_GRANULE;
}

/* Takes this much memory and gives it back. */
static bool can_claim(enum claim claim, size_t bytes)
{
    CUdeviceptr address = 0;
    CUmemGenericAllocationHandle handle = 0;
    size_t pitch = 0;
    switch (claim) {
    case CLAIM_ALLOC:
        return !cu.MemAlloc(&address, bytes) && !cu.MemFree(address);
    case CLAIM_PITCHED:
        return !cu.MemAllocPitch(&address, &pitch, MIB, bytes / MIB, 4) && !cu.MemFree(address);
    case CLAIM_VMM:
        return !vmm_create(&handle, bytes) && !cu.MemRelease(handle);
    case CLAIM_STREAM_ORDERED:
        return !cu.MemAllocAsync(&address, bytes, NULL) && !cu.MemFreeAsync(address, NULL) &&
               !cu.CtxSynchronize();
    case CLAIM_INFO:
        return available_granule_bytes() >= bytes;
    }
    return false;
}

static size_t largest_claim(enum claim claim, size_t limit)
{
    size_t bytes = limit;
    while (!can_claim(claim, bytes)) {
        bytes -= VMM_GRANULE;
        REQUIRE(limit - bytes < MAX_SHORTFALL);
    }
    return bytes;
}

static void expect_claim(enum claim claim, size_t before)
{
    expect("MiB lost", (long long)((before - largest_claim(claim, before)) / MIB), 0);
}

static struct copy batch_upload(void)
{
    return (struct copy){false, false, device_with(BATCH, OLD), host_with(BATCH, NEW),
                         BATCH, stream};
}

static void stage_and_claim(struct copy upload, enum claim claim, size_t before)
{
    keep_busy(stream);
    expect("upload", copy_run(&cu, upload), CUDA_SUCCESS);
    CUDA_CHECK(cu.StreamSynchronize(stream));
    expect_claim(claim, before);
    expect_device("destination", upload.device, BATCH, NEW);
    copy_each_way();
}

static void claim_after_staging(int claim)
{
    struct copy upload = batch_upload();
    stage_and_claim(upload, claim, largest_claim(claim, available_granule_bytes()));
}

/* The program never asks how much is free. */
static void claim_found_by_trial(void)
{
    struct copy upload = batch_upload();
    size_t fits = 0;
    size_t too_much = 0;
    CUDA_CHECK(cu.DeviceTotalMem(&too_much, 0));
    REQUIRE(!can_claim(CLAIM_VMM, too_much / VMM_GRANULE * VMM_GRANULE));
    for (too_much /= VMM_GRANULE; fits + 1 < too_much;) {
        size_t middle = (fits + too_much) / 2;
        *(can_claim(CLAIM_VMM, middle * VMM_GRANULE) ? &fits : &too_much) = middle;
    }
    stage_and_claim(upload, CLAIM_VMM, fits * VMM_GRANULE);
}

static void ask_after_failed_claim(void)
{
    size_t total = 0;
    CUDA_CHECK(cu.DeviceTotalMem(&total, 0));
    expect("more than the device has", can_claim(CLAIM_ALLOC, 2 * total), false);
    claim_after_staging(CLAIM_INFO);
}

/* With four streams, the driver's next one is the last that costs no memory. */
static void claim_after_new_stream(void)
{
    for (int i = 1; i < 4; i++)
        cuda_stream_create(CU_STREAM_NON_BLOCKING);
    size_t before = available_granule_bytes();
    cuda_stream_create(CU_STREAM_NON_BLOCKING);
    expect_claim(CLAIM_INFO, before);
    copy_each_way();
}

static void claim_while_staging(int claim)
{
    struct background_copy upload = {.copy = batch_upload()};
    size_t before = largest_claim(claim, available_granule_bytes());
    keep_busy(stream);
    copy_start(&upload);
    expect_claim(claim, before);
    expect("upload", copy_finish(&upload), CUDA_SUCCESS);
    expect_device("destination", upload.copy.device, BATCH, NEW);
}

/* The driver takes device memory for streams in lots, which it keeps and reuses. */
static void use_many_streams(void)
{
    CUstream streams[32];
    for (size_t i = 0; i < sizeof streams / sizeof streams[0]; i++)
        streams[i] = cuda_stream_create(CU_STREAM_NON_BLOCKING);
    for (size_t i = 0; i < sizeof streams / sizeof streams[0]; i++)
        CUDA_CHECK(cu.StreamDestroy(streams[i]));
}

static void claim_after_streams_and_staging(int claim)
{
    use_many_streams();
    claim_after_staging(claim);
}

static void claim_after_streams_while_staging(int claim)
{
    use_many_streams();
    claim_while_staging(claim);
}

static void copy_with_little_free(void)
{
    struct copy upload = batch_upload();
    cuda_device_alloc(available_granule_bytes() - 2 * BATCH);
    keep_busy(stream);
    expect("upload", copy_run(&cu, upload), CUDA_SUCCESS);
    expect_device("destination", upload.device, BATCH, NEW);
}

static void claim_after_free(int claim)
{
    size_t before = largest_claim(claim, available_granule_bytes());
    for (int i = 0; i < 2; i++)
        CUDA_CHECK(cu.MemFree(cuda_device_alloc(BATCH)));
    expect_claim(claim, before);
}

static void *claim_when_cancelled(void *result)
{
    CUdeviceptr address = 0;
    CUDA_CHECK(cu.CtxSetCurrent(primary));
    size_t bytes = *(size_t *)result;
    pthread_cancel(pthread_self());
    *(size_t *)result = cu.MemAlloc(&address, bytes);
    return NULL;
}

/* The allocation has to wait for the library's memory. */
static void cancelled_during_allocation(void)
{
    struct background_copy upload = {.copy = batch_upload()};
    size_t bytes_then_result = available_bytes() + VMM_GRANULE;
    keep_busy(stream);
    copy_start(&upload);
    pthread_join(thread_start(claim_when_cancelled, &bytes_then_result), NULL);
    expect("allocation", (long long)bytes_then_result, CUDA_ERROR_OUT_OF_MEMORY);
    expect("upload", copy_finish(&upload), CUDA_SUCCESS);
    available_bytes();
    copy_each_way();
}

/* The library's memory is behind a kernel that waits for this thread. */
static void hopeless_allocation(int is_beyond_the_device)
{
    struct background_copy upload = {.copy = batch_upload()};
    size_t bytes = available_bytes();
    if (is_beyond_the_device)
        bytes *= 16;
    else
        cuda_device_alloc(bytes / 2);
    CUDA_CHECK(cu.MemFree(cuda_device_alloc(BATCH)));
    struct kernel_flag *gate = gate_close(stream);
    copy_start(&upload);
    expect("allocated", can_claim(CLAIM_ALLOC, bytes), false);
    gate_open(gate);
    expect("upload", copy_finish(&upload), CUDA_SUCCESS);
}

static struct {
    enum claim claim;
    size_t before;
} at_exit;

static void claim_now(void)
{
    expect_claim(at_exit.claim, at_exit.before);
    if (results_status() != EXIT_SUCCESS)
        _exit(EXIT_FAILURE);
}

static void fail_after_reset(void)
{
    expect("reset", cu.DevicePrimaryCtxReset(0), CUDA_SUCCESS);
    primary = cuda_start(0);
    expect("allocated", can_claim(CLAIM_ALLOC, 2 * at_exit.before), false);
}

/* The handler is older than the library's for the first kernel, and so runs after that. */
static void hold_memory_at_exit(void (*handler)(void))
{
    cuda_start(0);
    REQUIRE(atexit(handler) == 0);
    scenario_start();
    struct copy upload = batch_upload();
    at_exit.before = largest_claim(at_exit.claim, available_granule_bytes());
    keep_busy(stream);
    expect("upload", copy_run(&cu, upload), CUDA_SUCCESS);
    CUDA_CHECK(cu.MemFree(cuda_device_alloc(BATCH)));
}

static void claim_in_exit_handler(int claim)
{
    at_exit.claim = claim;
    hold_memory_at_exit(claim_now);
}

static void failed_claim_after_reset(void)
{
    hold_memory_at_exit(fail_after_reset);
}

static const struct scenario scenarios[] = {
    {"cancelled_during_allocation", .run = cancelled_during_allocation},
    {"hopeless_beyond_the_device", .run_with = hopeless_allocation, .variant = true},
    {"hopeless_beyond_free_memory", .run_with = hopeless_allocation, .variant = false},
    {"claim_in_exit_handler", .run_with = claim_in_exit_handler, .variant = CLAIM_ALLOC,
     .starts_cuda = true},
    {"mem_get_info_in_exit_handler", .run_with = claim_in_exit_handler, .variant = CLAIM_INFO,
     .starts_cuda = true},
    {"failed_claim_after_reset_in_exit_handler", .run = failed_claim_after_reset,
     .starts_cuda = true},
    {"claim_by_alloc", .run_with = claim_after_staging, .variant = CLAIM_ALLOC},
    {"claim_by_pitched_alloc", .run_with = claim_after_staging, .variant = CLAIM_PITCHED},
    {"claim_by_vmm", .run_with = claim_after_staging, .variant = CLAIM_VMM},
    {"claim_by_stream_ordered_alloc", .run_with = claim_after_staging,
     .variant = CLAIM_STREAM_ORDERED},
    {"claim_by_mem_get_info", .run_with = claim_after_staging, .variant = CLAIM_INFO},
    {"claim_mid_upload", .run_with = claim_while_staging, .variant = CLAIM_ALLOC},
    {"claim_by_vmm_after_streams", .run_with = claim_after_streams_and_staging,
     .variant = CLAIM_VMM},
    {"claim_by_mem_get_info_after_streams", .run_with = claim_after_streams_and_staging,
     .variant = CLAIM_INFO},
    {"claim_mid_upload_after_streams", .run_with = claim_after_streams_while_staging,
     .variant = CLAIM_ALLOC},
    {"claim_found_by_trial", .run = claim_found_by_trial},
    {"mem_get_info_after_claim_by_trial", .run = ask_after_failed_claim},
    {"claim_after_new_stream", .run = claim_after_new_stream},
    {"copy_with_little_free_memory", .run = copy_with_little_free},
    {"cache_flushed_for_alloc", .run_with = claim_after_free, .variant = CLAIM_ALLOC},
    {"cache_flushed_for_vmm", .run_with = claim_after_free, .variant = CLAIM_VMM},
    {"cache_flushed_for_mem_get_info", .run_with = claim_after_free, .variant = CLAIM_INFO},
};
REGISTER(scenarios)
