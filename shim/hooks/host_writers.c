/* Calls that queue work which can write pageable memory later, or wait for someone who does. They
 * are reported to copy/hazards/host_writers.c. Runs on the program's threads; no lock. */
#include "copy/hazards/host_writers.h"
#include "copy/hazards/flags.h"
#include "copy/offers.h"
#include "copy/pools/reclaim.h"
#include "hooks/classes.h"
#include "hooks/hooks.h"
#include "hooks/scope.h"
#include "stats/stats.h"

/* Another process may fill a buffer and then record a shared event. Events are not told apart: once
 * one is shared, every cuStreamWaitEvent counts as a host writer. */
static atomic_bool shares_events;

bool hooks_writer_begin(void)
{
    if (!scope_enter())
        return false;
    offers_note_work();
    host_writers_begin();
    return true;
}

CUresult hooks_writer_end(bool tracked, CUresult result, CUstream stream)
{
    if (!tracked)
        return result;
    host_writers_end(stream, result == CUDA_SUCCESS);
    return scope_leave(result);
}

CUresult hooks_graph_end(bool tracked, CUresult result, CUstream stream)
{
    if (tracked && result == CUDA_SUCCESS)
        stats_launch(stream);
    return hooks_writer_end(tracked, result, stream);
}

CUresult hooks_wait_event(CUstream stream_0, cuStreamWaitEvent_fn *real, CUstream stream,
                          CUevent event, unsigned flags)
{
    if (!scope_enter())
        return real(stream, event, flags);
    CUstream explicit_stream = stream_or(stream, stream_0);
    bool may_be_foreign = shares_events;
    struct stats_wait wait = {0};
    stats_wait_begin(&wait, explicit_stream);
    if (may_be_foreign)
        host_writers_begin();
    CUresult result = real(stream, event, flags);
    if (may_be_foreign)
        host_writers_end(explicit_stream, result == CUDA_SUCCESS);
    stats_wait_end(&wait);
    return scope_leave(result);
}

void hooks_share_event(void)
{
    shares_events = true;
}

/* The wait holds back the side stream too, so staging goes while it can be freed without waiting.
 */
void hooks_context_wait(void)
{
    if (!scope_enter())
        return;
    flags_note_context_wait();
    reclaim_idle();
    scope_leave(CUDA_SUCCESS);
}
