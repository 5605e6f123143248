/* Calls in which the host waits for the GPU. They are timed, and never skipped. */
#include "common/hot.h"
#include "hooks/hooks.h"
#include "hooks/scope.h"
#include "stats/stats.h"

struct wait {
    bool timed;
    uint64_t start_ns;
};

static inline struct wait wait_begin(void)
{
    return scope_enter() ? (struct wait){true, stats_sync_begin()} : (struct wait){false, 0};
}

static inline CUresult wait_end(struct wait wait, CUresult result)
{
    if (!wait.timed)
        return result;
    stats_sync_end(wait.start_ns);
    return scope_leave(result);
}

HOT CUresult hook_cuStreamSynchronize(CUstream stream)
{
    struct wait wait = wait_begin();
    return wait_end(wait, driver.cuStreamSynchronize(stream));
}

HOT CUresult hook_cuStreamSynchronize_ptsz(CUstream stream)
{
    struct wait wait = wait_begin();
    return wait_end(wait, driver.cuStreamSynchronize_ptsz(stream));
}

HOT CUresult hook_cuEventSynchronize(CUevent event)
{
    struct wait wait = wait_begin();
    return wait_end(wait, driver.cuEventSynchronize(event));
}

HOT CUresult hook_cuCtxSynchronize(void)
{
    struct wait wait = wait_begin();
    return wait_end(wait, driver.cuCtxSynchronize());
}

HOT CUresult hook_cuCtxSynchronize_v2(CUcontext context)
{
    struct wait wait = wait_begin();
    return wait_end(wait, driver.cuCtxSynchronize_v2(context));
}
