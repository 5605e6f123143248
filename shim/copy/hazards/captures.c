#include "copy/hazards/captures.h"

#include <stdatomic.h>

#include "common/clock.h"
#include "common/lock.h"
#include "common/thread.h"
#include "driver/driver.h"
#include "driver/own_calls.h"
#include "stats/stats.h"

#define MAX_ORIGINS 256
#define MAX_HOLDS 128

static atomic_uint open_count;
/* How many threads are between captures_hold_off and captures_allow. Counted by context: one count
 * for the process could deadlock, since a holder may be waiting for a kernel that in turn waits for
 * the thread that is opening a capture on another GPU. Contexts that find no free entry share the
 * last. */
static struct hold {
    _Atomic(CUcontext) context;
    atomic_uint holders;
} holds[MAX_HOLDS];

/* The stream on which each open capture began. A capture that finds no free entry counts as open
 * for ever, which costs speed but is safe. */
static struct origin {
    uint64_t stream; /* 0: free */
    CUcontext context;
} origins[MAX_ORIGINS];
static struct lock origins_lock = LOCK_INITIALIZER(LOCK_CAPTURE_ORIGINS);

bool captures_any(void)
{
    return open_count > 0;
}

static atomic_uint *holders_of(CUcontext context)
{
    struct hold *hold = holds;
    for (; hold < holds + MAX_HOLDS - 1; hold++) {
        CUcontext known = hold->context;
        if (known == context ||
            (!known &&
             (atomic_compare_exchange_strong(&hold->context, &known, context) || known == context)))
            break;
    }
    return &hold->holders;
}

bool captures_hold_off(CUcontext context)
{
    /* This and captures_opening each raise their own count before they read the other's, so at
     * least one of two racing threads sees the other. */
    (*holders_of(context))++;
    lock_note_taken(LOCK_CAPTURE_HOLD);
    if (open_count == 0)
        return true;
    captures_allow(context);
    return false;
}

void captures_allow(CUcontext context)
{
    INVARIANT(*holders_of(context) > 0);
    lock_note_released(LOCK_CAPTURE_HOLD);
    (*holders_of(context))--;
}

void captures_opening(CUstream stream, uint64_t patience_ns)
{
    CUcontext context = NULL;
    bool is_known = driver.cuStreamGetCtx(stream, &context) == CUDA_SUCCESS ||
                    driver.cuCtxGetCurrent(&context) == CUDA_SUCCESS;
    lock_check_order(LOCK_CAPTURE_HOLD);
    stats_pause();
    open_count++;
    uint64_t start_ns = clock_now_ns();
    while (is_known && context && *holders_of(context) > 0 &&
           clock_now_ns() - start_ns < patience_ns)
        thread_nap();
}

void captures_close(unsigned count)
{
    for (; count > 0; count--) {
        INVARIANT(open_count > 0);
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
    struct origin origin = {.stream = own_calls_stream_key(stream)};
    driver.cuCtxGetCurrent(&origin.context);
    lock_take(&origins_lock);
    for (size_t i = 0; i < MAX_ORIGINS; i++) {
        if (!origins[i].stream) {
            origins[i] = origin;
            break;
        }
    }
    lock_release(&origins_lock);
}

unsigned captures_forget_stream(CUstream stream)
{
    if (!captures_any())
        return 0;
    uint64_t key = own_calls_stream_key(stream);
    unsigned count = 0;
    lock_take(&origins_lock);
    for (size_t i = 0; i < MAX_ORIGINS && !count; i++) {
        if (origins[i].stream == key) {
            origins[i].stream = 0;
            count++;
        }
    }
    lock_release(&origins_lock);
    return count;
}

unsigned captures_forget_context(CUcontext context)
{
    unsigned count = 0;
    lock_take(&origins_lock);
    for (size_t i = 0; i < MAX_ORIGINS; i++) {
        if (origins[i].stream && origins[i].context == context) {
            origins[i].stream = 0;
            count++;
        }
    }
    lock_release(&origins_lock);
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
