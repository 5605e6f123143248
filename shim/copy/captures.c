#include "copy/captures.h"

#include <pthread.h>
#include <stdatomic.h>

#include "copy/guest.h"
#include "driver/driver.h"
#include "stats/stats.h"

#define MAX_ORIGINS 256

static atomic_uint open_count;
static atomic_uint holders;

/* Where each capture began. One that finds no place here may stay counted for good: slow, not
 * wrong. */
static struct origin {
    uint64_t stream; /* 0: free */
    CUcontext context;
} origins[MAX_ORIGINS];
static pthread_mutex_t origins_lock = PTHREAD_MUTEX_INITIALIZER; /* a leaf */

bool captures_any(void)
{
    return open_count > 0;
}

bool captures_hold_off(void)
{
    holders++;
    if (open_count == 0)
        return true;
    holders--;
    return false;
}

void captures_allow(void)
{
    holders--;
}

void captures_opening(void)
{
    stats_pause();
    open_count++;
    while (holders > 0)
        guest_nap();
}

void captures_close(unsigned count)
{
    for (; count > 0; count--) {
        open_count--;
        stats_resume();
    }
}

void captures_opened(CUstream stream, bool succeeded)
{
    if (!succeeded) {
        captures_close(1);
        return;
    }
    struct origin origin = {.stream = guest_stream_key(stream)};
    driver.cuCtxGetCurrent(&origin.context);
    pthread_mutex_lock(&origins_lock);
    for (size_t i = 0; i < MAX_ORIGINS; i++) {
        if (!origins[i].stream) {
            origins[i] = origin;
            break;
        }
    }
    pthread_mutex_unlock(&origins_lock);
}

unsigned captures_forget_stream(CUstream stream)
{
    if (!captures_any())
        return 0;
    uint64_t key = guest_stream_key(stream);
    unsigned count = 0;
    pthread_mutex_lock(&origins_lock);
    for (size_t i = 0; i < MAX_ORIGINS && !count; i++) {
        if (origins[i].stream == key) {
            origins[i].stream = 0;
            count++;
        }
    }
    pthread_mutex_unlock(&origins_lock);
    return count;
}

unsigned captures_forget_context(CUcontext context)
{
    unsigned count = 0;
    pthread_mutex_lock(&origins_lock);
    for (size_t i = 0; i < MAX_ORIGINS; i++) {
        if (origins[i].stream && origins[i].context == context) {
            origins[i].stream = 0;
            count++;
        }
    }
    pthread_mutex_unlock(&origins_lock);
    return count;
}

void captures_end_attempted(CUstream stream, bool succeeded)
{
    /* Some errors end the capture too; others leave it open. */
    unsigned status = 0;
    if (succeeded ||
        (captures_any() && driver.cuStreamIsCapturing(stream, &status) == CUDA_SUCCESS &&
         status == CU_STREAM_CAPTURE_STATUS_NONE))
        captures_close(captures_forget_stream(stream));
}
