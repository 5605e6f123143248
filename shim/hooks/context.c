/* Calls that may end a context. The driver reuses context handles, so feedshim drops all that it
 * holds for a context before the driver destroys it. Runs on the program's threads; no lock. */
#include "common/exit.h"
#include "copy/hazards/captures.h"
#include "copy/hazards/flags.h"
#include "copy/hazards/host_writers.h"
#include "copy/teardown.h"
#include "hooks/classes.h"
#include "hooks/hooks.h"
#include "hooks/scope.h"
#include "stats/stats.h"

#define MAX_PRIMARY_CONTEXTS 128

static struct primary {
    _Atomic(CUcontext) context;
    atomic_int retains;
} primaries[MAX_PRIMARY_CONTEXTS];

static struct primary *primary_of(CUdevice device)
{
    return device >= 0 && device < MAX_PRIMARY_CONTEXTS ? &primaries[device] : NULL;
}

/* Call with the statistics paused. `is_alive`: the driver has yet to destroy the context. A NULL
 * context stands for one whose handle is unknown, on `device`. Green contexts may end with their
 * device's, but have handles of their own. */
static void drop(CUcontext context, CUdevice device, bool is_alive)
{
    bool may_call_driver = is_alive && !exit_has_begun();
    if (!context || flags_has_green_contexts())
        stats_device_dropped(device, may_call_driver && !captures_any());
    if (!context)
        return;
    stats_context_dropped(context, may_call_driver && !captures_any());
    teardown_begin(context, may_call_driver);
}

/* After the driver's call: resumes the statistics. `context` is the one given to drop, or NULL. */
static CUresult dropped(CUcontext context, bool has_ended, CUresult result)
{
    has_ended &= result == CUDA_SUCCESS;
    if (context)
        teardown_end(context, has_ended);
    if (context && has_ended)
        captures_close(captures_forget_context(context));
    stats_resume();
    return scope_leave(result);
}

CUresult hooks_destroy_context(cuCtxDestroy_fn *real, CUcontext context)
{
    if (!context || !scope_enter())
        return real(context);
    stats_pause();
    drop(context, STATS_ANY_DEVICE, true);
    /* A detached context lives on while anyone else is attached. */
    return dropped(context, real != driver.cuCtxDetach, real(context));
}

CUresult hooks_reset_primary(cuDevicePrimaryCtxReset_fn *real, CUdevice device)
{
    struct primary *primary = primary_of(device);
    if (!primary || !scope_enter())
        return real(device);
    CUcontext context = primary->context;
    stats_pause();
    drop(context, device, true);
    return dropped(context, true, real(device));
}

static bool primary_has_ended(CUdevice device)
{
    unsigned flags = 0;
    int active = 1;
    return driver.cuDevicePrimaryCtxGetState(device, &flags, &active) == CUDA_SUCCESS && !active;
}

CUresult hooks_release_primary(cuDevicePrimaryCtxRelease_fn *real, CUdevice device)
{
    struct primary *primary = primary_of(device);
    if (!primary || !scope_enter())
        return real(device);
    CUcontext context = primary->context;
    stats_pause();
    stats_await_device(device);
    bool is_last = atomic_fetch_sub(&primary->retains, 1) <= 1;
    if (is_last)
        drop(context, device, true);
    CUresult result = real(device);
    if (result != CUDA_SUCCESS)
        primary->retains++;
    /* `retains` misses calls that bypass the hooks, so ask the driver whether the context ended. */
    bool has_ended = exit_has_begun() ? is_last : primary_has_ended(device);
    if (has_ended && !is_last) {
        primary->retains = 0;
        drop(context, device, false);
    }
    return dropped(is_last || has_ended ? context : NULL, has_ended, result);
}

CUresult hook_cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device)
{
    CUresult result = driver.cuDevicePrimaryCtxRetain(context, device);
    struct primary *primary = primary_of(device);
    if (result == CUDA_SUCCESS && primary) {
        primary->context = *context;
        primary->retains++;
        scope_start();
    }
    return result;
}

CUresult hook_cuGreenCtxCreate(CUgreenCtx *green, void *resources, CUdevice device, unsigned flags)
{
    CUresult result = driver.cuGreenCtxCreate(green, resources, device, flags);
    if (result == CUDA_SUCCESS)
        flags_count_green_contexts(1);
    return result;
}

/* A green context's streams end with it, and belong to a CUcontext that the hooks never saw. */
CUresult hook_cuGreenCtxDestroy(CUgreenCtx green)
{
    if (!scope_enter())
        return driver.cuGreenCtxDestroy(green);
    stats_pause();
    drop(NULL, STATS_ANY_DEVICE, true);
    host_writers_lose_track();
    CUresult result = driver.cuGreenCtxDestroy(green);
    if (result == CUDA_SUCCESS)
        flags_count_green_contexts(-1);
    return dropped(NULL, true, result);
}
