/* Graph captures and the end of streams: feedshim's own driver calls must keep clear of both. */
#include "copy/hazards/captures.h"
#include "copy/hazards/flags.h"
#include "copy/hazards/host_writers.h"
#include "copy/pools/reclaim.h"
#include "hooks/hooks.h"
#include "hooks/scope.h"
#include "stats/stats.h"

static bool capture_opening(CUstream stream)
{
    if (!scope_enter())
        return false;
    /* Nothing can be given back during a capture, though the program may allocate in it. */
    reclaim_idle();
    captures_opening(stream);
    stats_await_capture(stream);
    return true;
}

static CUresult capture_opened(bool tracked, CUstream stream, CUresult result)
{
    if (!tracked)
        return result;
    captures_opened(stream, result == CUDA_SUCCESS);
    return scope_leave(result);
}

static CUresult capture_ended(CUstream stream, CUresult result)
{
    if (!scope_enter())
        return result;
    captures_end_attempted(stream, result == CUDA_SUCCESS);
    return scope_leave(result);
}

static CUresult destroy_stream(cuStreamDestroy_fn *real, CUstream stream)
{
    bool is_built_in = !stream || stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD;
    if (is_built_in || !scope_enter())
        return real(stream);
    stats_pause();
    stats_stream_dropped(stream, !flags_is_exiting() && !captures_any());
    host_writers_stream_dropped(stream);
    unsigned captures = captures_forget_stream(stream);
    CUresult result = real(stream);
    if (result == CUDA_SUCCESS)
        captures_close(captures);
    stats_resume();
    return scope_leave(result);
}

CUresult hook_cuStreamBeginCapture(CUstream stream)
{
    bool tracked = capture_opening(or_legacy(stream));
    return capture_opened(tracked, or_legacy(stream), driver.cuStreamBeginCapture(stream));
}

CUresult hook_cuStreamBeginCapture_ptsz(CUstream stream)
{
    bool tracked = capture_opening(or_per_thread(stream));
    return capture_opened(tracked, or_per_thread(stream), driver.cuStreamBeginCapture_ptsz(stream));
}

CUresult hook_cuStreamBeginCapture_v2(CUstream stream, unsigned mode)
{
    bool tracked = capture_opening(or_legacy(stream));
    return capture_opened(tracked, or_legacy(stream), driver.cuStreamBeginCapture_v2(stream, mode));
}

CUresult hook_cuStreamBeginCapture_v2_ptsz(CUstream stream, unsigned mode)
{
    bool tracked = capture_opening(or_per_thread(stream));
    return capture_opened(tracked, or_per_thread(stream),
                          driver.cuStreamBeginCapture_v2_ptsz(stream, mode));
}

CUresult hook_cuStreamBeginCaptureToGraph(CUstream stream, CUgraph graph,
                                          const CUgraphNode *dependencies, const void *edges,
                                          size_t count, unsigned mode)
{
    bool tracked = capture_opening(or_legacy(stream));
    return capture_opened(
        tracked, or_legacy(stream),
        driver.cuStreamBeginCaptureToGraph(stream, graph, dependencies, edges, count, mode));
}

CUresult hook_cuStreamBeginCaptureToGraph_ptsz(CUstream stream, CUgraph graph,
                                               const CUgraphNode *dependencies, const void *edges,
                                               size_t count, unsigned mode)
{
    bool tracked = capture_opening(or_per_thread(stream));
    return capture_opened(
        tracked, or_per_thread(stream),
        driver.cuStreamBeginCaptureToGraph_ptsz(stream, graph, dependencies, edges, count, mode));
}

CUresult hook_cuStreamEndCapture(CUstream stream, CUgraph *graph)
{
    return capture_ended(or_legacy(stream), driver.cuStreamEndCapture(stream, graph));
}

CUresult hook_cuStreamEndCapture_ptsz(CUstream stream, CUgraph *graph)
{
    return capture_ended(or_per_thread(stream), driver.cuStreamEndCapture_ptsz(stream, graph));
}

CUresult hook_cuStreamDestroy(CUstream stream)
{
    return destroy_stream(driver.cuStreamDestroy, stream);
}

CUresult hook_cuStreamDestroy_v2(CUstream stream)
{
    return destroy_stream(driver.cuStreamDestroy_v2, stream);
}
