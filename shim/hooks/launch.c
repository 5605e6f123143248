/* Kernel launches, the most frequent hooked calls: only counted. Runs on the program's threads; no
 * lock. */
#include "copy/offers.h"
#include "hooks/classes.h"
#include "hooks/scope.h"
#include "stats/stats.h"

CUresult hooks_launched(CUresult result, CUstream stream)
{
    if (result != CUDA_SUCCESS || !scope_enter())
        return result;
    offers_note_work();
    stats_launch(stream);
    return scope_leave(result);
}
