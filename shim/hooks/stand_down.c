#include "hooks/stand_down.h"

#include <pthread.h>
#include <string.h>

#include "common/clock.h"
#include "common/exit.h"
#include "common/log.h"
#include "common/options.h"
#include "copy/hazards/captures.h"
#include "copy/hazards/host_writers.h"
#include "copy/pools/alloc_cache.h"
#include "copy/pools/reclaim.h"
#include "hooks/scope.h"
#include "stats/records/process.h"
#include "stats/stats.h"

#define PATIENCE_NS NS_PER_S

static THREAD_LOCAL const char *cause;

/* The hooks still work meanwhile, so no context ends unseen under these calls. The pinned pools
 * stay: unpinning may wait for the program's kernels. */
static void give_back(void)
{
    host_writers_lose_track();
    alloc_cache_disable();
    reclaim_all(); /* never ended, so nothing is taken again */
    /* The program may go on to open a capture, which the copies in progress must not spoil. But a
     * copy may be behind a kernel that waits for this very call, so only a function that captures
     * waits for good, as it does in the driver. */
    bool captures = strcasestr(cause, "capture") && !strchr(cause, ' ');
    captures_opening(CU_STREAM_LEGACY, captures ? UINT64_MAX : PATIENCE_NS);
    stats_await_all();
}

static void stand_down_once(void)
{
    if (options_get()->mode == MODE_OFF)
        return;
    process_note_stood_down(cause);
    if (!exit_has_begun() && scope_enter()) {
        give_back();
        scope_leave(CUDA_SUCCESS);
    }
    stats_pause();
    scope_stop();
    log_warn("the program uses %s in a way that feedshim cannot follow; no more copies are sped "
             "up, and the GPU is no longer measured",
             cause);
}

void stand_down(const char *culprit)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (scope_has_stopped())
        return;
    int saved_errno = errno;
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    cause = culprit;
    pthread_once(&once, stand_down_once);
    pthread_setcancelstate(cancel_state, NULL);
    errno = saved_errno;
}
