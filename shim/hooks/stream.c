/* Graph captures and the destruction of streams. feedshim's own driver calls must neither
 * invalidate a capture nor use a destroyed stream. Runs on the program's threads; no lock. */
#include "common/exit.h"
#include "copy/hazards/captures.h"
#include "copy/hazards/host_writers.h"
#include "copy/pools/reclaim.h"
#include "hooks/classes.h"
#include "hooks/scope.h"
#include "stats/stats.h"

bool hooks_capture_opening(CUstream stream)
{
    if (!scope_enter())
        return false;
    /* The program may allocate during the capture, when feedshim cannot free its device memory. */
    reclaim_idle();
    captures_opening(stream, UINT64_MAX);
    stats_await_capture(stream);
    return true;
}

CUresult hooks_capture_opened(bool tracked, CUresult result, CUstream stream)
{
    if (!tracked)
        return result;
    captures_opened(stream, result == CUDA_SUCCESS);
    return scope_leave(result);
}

CUresult hooks_capture_ended(CUresult result, CUstream stream)
{
    if (!scope_enter())
        return result;
    captures_end_attempted(stream, result == CUDA_SUCCESS);
    return scope_leave(result);
}

CUresult hooks_destroy_stream(cuStreamDestroy_fn *real, CUstream stream)
{
    bool is_built_in = !stream || stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD;
    if (is_built_in || !scope_enter())
        return real(stream);
    stats_pause();
    stats_stream_dropped(stream, !exit_has_begun() && !captures_any());
    host_writers_stream_dropped(stream);
    unsigned captures = captures_forget_stream(stream);
    CUresult result = real(stream);
    if (result == CUDA_SUCCESS)
        captures_close(captures);
    stats_resume();
    return scope_leave(result);
}
