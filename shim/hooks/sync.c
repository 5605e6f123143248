/* Calls in which the host waits for the GPU. They are timed, and never skipped. */
#include "common/hot.h"
#include "hooks/hooks.h"
#include "hooks/scope.h"
#include "stats/stats.h"

struct wait {
    bool timed;
    struct stats_span span;
};

HOT static void wait_begin(struct wait *wait)
{
    *wait = (struct wait){.timed = scope_enter()};
    if (wait->timed)
        stats_sync_begin(&wait->span);
}

HOT static CUresult wait_end(struct wait *wait, CUresult result)
{
    if (!wait->timed)
        return result;
    stats_sync_end(&wait->span);
    return scope_leave(result);
}

HOT CUresult hook_cuStreamSynchronize(CUstream stream)
{
    struct wait wait;
    wait_begin(&wait);
    return wait_end(&wait, driver.cuStreamSynchronize(stream));
}

HOT CUresult hook_cuStreamSynchronize_ptsz(CUstream stream)
{
    struct wait wait;
    wait_begin(&wait);
    return wait_end(&wait, driver.cuStreamSynchronize_ptsz(stream));
}

HOT CUresult hook_cuEventSynchronize(CUevent event)
{
    struct wait wait;
    wait_begin(&wait);
    return wait_end(&wait, driver.cuEventSynchronize(event));
}

HOT CUresult hook_cuCtxSynchronize(void)
{
    struct wait wait;
    wait_begin(&wait);
    return wait_end(&wait, driver.cuCtxSynchronize());
}

HOT CUresult hook_cuCtxSynchronize_v2(CUcontext context)
{
    struct wait wait;
    wait_begin(&wait);
    return wait_end(&wait, driver.cuCtxSynchronize_v2(context));
}
