/* What is shared with other processes, APIs or parts of the GPU. These need the fake driver. */
#include "scenario.h"

enum awaited {
    OWN_EVENT,
    EXPORTED_EVENT,
    OPENED_EVENT,
    SEMAPHORE,
};

static void opened_memory(void)
{
    CUdeviceptr own = cuda_device_alloc(LARGE + PAGE);
    CUdeviceptr opened = 0;
    CUipcMemHandle handle;
    CUDA_CHECK(cu.IpcGetMemHandle(&handle, own));
    CUDA_CHECK(cu.IpcOpenMemHandle(&opened, handle, 0));
    expect("round trip inside opened memory", round_trip(stream, opened + PAGE, OLD), true);
    expect("close", cu.IpcCloseMemHandle(opened), CUDA_SUCCESS);
    expect("round trip in own memory", round_trip(stream, cuda_device_alloc(LARGE), NEW), true);
}

static void green_context(void)
{
    CUdeviceptr device = cuda_device_alloc(LARGE);
    CUgreenCtx green = NULL;
    CUDA_CHECK(cu.GreenCtxCreate(&green, NULL, 0, 0));
    expect("round trip while it lives", round_trip(stream, device, OLD), true);
    CUDA_CHECK(cu.GreenCtxDestroy(green));
    expect("round trip afterwards", round_trip(stream, device, NEW), true);
}

/* Whoever signals from outside may have written the source. */
static void upload_behind_wait(int awaited)
{
    char *host = host_with(LARGE, NEW);
    CUdeviceptr device = cuda_device_alloc(LARGE);
    CUevent event = NULL;
    CUipcEventHandle handle = {0};
    if (awaited == OPENED_EVENT)
        CUDA_CHECK(cu.IpcOpenEventHandle(&event, handle));
    else
        CUDA_CHECK(cu.EventCreate(&event, CU_EVENT_INTERPROCESS | CU_EVENT_DISABLE_TIMING));
    if (awaited == EXPORTED_EVENT)
        CUDA_CHECK(cu.IpcGetEventHandle(&handle, event));
    keep_busy(stream);
    CUDA_CHECK(awaited == SEMAPHORE ? cu.WaitExternalSemaphoresAsync(NULL, NULL, 0, stream)
                                    : cu.StreamWaitEvent(stream, event, 0));
    expect("upload", cu.MemcpyHtoDAsync(device, host, LARGE, stream), CUDA_SUCCESS);
    expect_device("destination", device, LARGE, NEW);
}

static const struct scenario scenarios[] = {
    {"opened_ipc_memory", .run = opened_memory},
    {"green_context_lives_and_ends", .run = green_context},
    {"wait_for_own_event", .run_with = upload_behind_wait, .variant = OWN_EVENT},
    {"wait_for_exported_event", .run_with = upload_behind_wait, .variant = EXPORTED_EVENT},
    {"wait_for_opened_event", .run_with = upload_behind_wait, .variant = OPENED_EVENT},
    {"wait_for_external_semaphore", .run_with = upload_behind_wait, .variant = SEMAPHORE},
};
REGISTER(scenarios)
