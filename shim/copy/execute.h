/* Carries out a plan, in step with the stream's earlier work. It makes no choice of its own: if the
 * pinned pool is not to be had, a graph capture has opened or a call fails, the driver makes the
 * copy. Runs on the program's thread that copies. It holds the pinned pool while bytes move, and on
 * the legacy stream holds graph captures off throughout. */
#ifndef FEEDSHIM_COPY_EXECUTE_H
#define FEEDSHIM_COPY_EXECUTE_H

#include "copy/overlap.h"
#include "copy/plan.h"
#include "copy/request.h"

struct outcome {
    CUresult result;         /* for the program */
    enum pass_reason reason; /* why the driver made the copy; PASS_NONE if it was staged */
    uint64_t queue_wait_ns;  /* spent only on waiting for the stream's earlier work */
};

struct outcome execute_copy(const struct copy_call *call, const struct transfer *transfer,
                            const struct plan *plan);

/* For ahead.c, between own_calls_begin and own_calls_end: stages a transfer into an open overlap.
 */
bool execute_stage_ahead(const struct transfer *transfer, struct overlap *overlap);

#endif
