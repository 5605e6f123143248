#include "driver/own_calls.h"

#include <pthread.h>
#include <stdatomic.h>

#include "common/log.h"
#include "common/thread.h"
#include "driver/driver.h"

static void restore_capture_mode(struct own_calls *own_calls)
{
    /* A failure would leave the program's thread in the wrong capture mode, so try twice. */
    if (driver.cuThreadExchangeStreamCaptureMode(&own_calls->capture_mode) != CUDA_SUCCESS)
        driver.cuThreadExchangeStreamCaptureMode(&own_calls->capture_mode);
}

bool own_calls_begin(struct own_calls *own_calls, CUcontext context)
{
    *own_calls = (struct own_calls){.capture_mode = CU_STREAM_CAPTURE_MODE_RELAXED};
    CUcontext current = NULL;
    if (context && driver.cuCtxGetCurrent(&current) != CUDA_SUCCESS)
        return false;
    if (driver.cuThreadExchangeStreamCaptureMode(&own_calls->capture_mode) != CUDA_SUCCESS)
        return false;
    own_calls->has_pushed = context != current;
    if (own_calls->has_pushed && driver.cuCtxPushCurrent_v2(context) != CUDA_SUCCESS) {
        restore_capture_mode(own_calls);
        return false;
    }
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &own_calls->cancel_state);
    return true;
}

void own_calls_end(struct own_calls *own_calls)
{
    CUcontext popped;
    if (own_calls->has_pushed && driver.cuCtxPopCurrent_v2(&popped) != CUDA_SUCCESS)
        driver.cuCtxPopCurrent_v2(&popped);
    restore_capture_mode(own_calls);
    pthread_setcancelstate(own_calls->cancel_state, NULL);
}

uint64_t own_calls_stream_key(CUstream stream)
{
    static atomic_uint_fast64_t threads;
    static THREAD_LOCAL uint64_t per_thread_key;
    if (stream != CU_STREAM_PER_THREAD)
        return (uintptr_t)stream;
    if (!per_thread_key)
        per_thread_key = UINT64_MAX - threads++; /* far from any address, and never reused */
    return per_thread_key;
}

/* Every call returns these once a kernel of the program's has faulted: not our failure. */
static bool is_kernel_fault(CUresult result)
{
    return result == CUDA_ERROR_ILLEGAL_ADDRESS || result == CUDA_ERROR_LAUNCH_TIMEOUT ||
           result == CUDA_ERROR_ASSERT ||
           (result >= CUDA_ERROR_HARDWARE_STACK_ERROR && result <= CUDA_ERROR_LAUNCH_FAILED);
}

void own_calls_warn_failure(const char *what, CUresult result)
{
    static atomic_flag warned = ATOMIC_FLAG_INIT;
    if (is_kernel_fault(result) || atomic_flag_test_and_set(&warned))
        return;
    if (result == CUDA_SUCCESS)
        log_warn("could not %s; results are unaffected, but copies may be slower", what);
    else
        log_warn("could not %s (CUDA error %d); results are unaffected, but copies may be slower",
                 what, result);
}
