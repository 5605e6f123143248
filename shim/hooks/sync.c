/* Calls in which the host waits for the GPU. They are timed, and never skipped. */
#include "hooks/hooks.h"
#include "hooks/scope.h"
#include "stats/stats.h"

struct wait {
    bool timed;
    struct stats_span span;
};

static void wait_begin(struct wait *wait)
{
    *wait = (struct wait){.timed = scope_enter()};
    if (wait->timed)
        stats_sync_begin(&wait->span);
}

static CUresult wait_end(struct wait *wait, CUresult result)
{
    if (!wait->timed)
        return result;
    stats_sync_end(&wait->span);
    return scope_leave(result);
}

CUresult hook_cuStreamSynchronize(CUstream stream)
{
    struct wait wait;
    wait_begin(&wait);
    return wait_end(&wait, driver.cuStreamSynchronize(stream));
}

CUresult hook_cuStreamSynchronize_ptsz(CUstream stream)
{
    struct wait wait;
    wait_begin(&wait);
    return wait_end(&wait, driver.cuStreamSynchronize_ptsz(stream));
}

CUresult hook_cuEventSynchronize(CUevent event)
{
    struct wait wait;
    wait_begin(&wait);
    return wait_end(&wait, driver.cuEventSynchronize(event));
}

CUresult hook_cuCtxSynchronize(void)
{
    struct wait wait;
    wait_begin(&wait);
    return wait_end(&wait, driver.cuCtxSynchronize());
}

CUresult hook_cuCtxSynchronize_v2(CUcontext context)
{
    struct wait wait;
    wait_begin(&wait);
    return wait_end(&wait, driver.cuCtxSynchronize_v2(context));
}
