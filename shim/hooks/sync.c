/* Calls in which the host waits for the GPU. They are timed, and never skipped. Runs on the
 * program's threads; no lock. */
#include "hooks/classes.h"
#include "hooks/scope.h"
#include "stats/stats.h"

struct hooked_sync hooks_sync_begin(void)
{
    struct hooked_sync sync = {.tracked = scope_enter()};
    if (sync.tracked) {
        sync.start_ns = stats_sync_begin();
        sync.wait = ahead_wait_begin();
    }
    return sync;
}

CUresult hooks_sync_end(struct hooked_sync sync, CUresult result)
{
    if (!sync.tracked)
        return result;
    ahead_wait_end(sync.wait);
    stats_sync_end(sync.start_ns);
    return scope_leave(result);
}
