/* The copy engine, as the hooks see it: has a copy planned (plan.c), carried out (execute.c) and
 * counted. Runs on the program's thread that copies, and has no lock of its own. */
#ifndef FEEDSHIM_COPY_ENGINE_H
#define FEEDSHIM_COPY_ENGINE_H

#include "copy/plan.h"
#include "copy/request.h"
#include "stats/stats.h"

void engine_start(void);

/* Makes the copy, staged or by the driver, and returns what the program is to see. */
CUresult engine_copy(const struct copy_call *call);

/* engine_copy's way for a tiny copy, which a hook that knows the direction may try before it builds
 * a copy_call. False: nothing was done. Inlined, so that `call_driver` becomes a direct call. */
__attribute__((always_inline)) static inline bool
engine_try_tiny_copy(enum direction direction, size_t bytes, bool is_async,
                     call_driver_fn *call_driver, const void *packed, CUresult *result)
{
    if (bytes >= plan_min_copy || !stats_tiny_copy_begin(direction, bytes))
        return false;
    *result = call_driver(packed);
    stats_tiny_copy_end(direction, bytes, is_async, *result);
    return true;
}

#endif
