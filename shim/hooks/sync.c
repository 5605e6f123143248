/* Calls in which the host waits for the GPU. They are timed, and never skipped. Runs on the
 * program's threads; no lock. */
#include "hooks/classes.h"
#include "hooks/scope.h"
#include "stats/stats.h"

struct hooked_sync hooks_sync_begin(void)
{
    return scope_enter() ? (struct hooked_sync){true, stats_sync_begin()}
                         : (struct hooked_sync){false, 0};
}

CUresult hooks_sync_end(struct hooked_sync sync, CUresult result)
{
    if (!sync.tracked)
        return result;
    stats_sync_end(sync.start_ns);
    return scope_leave(result);
}
