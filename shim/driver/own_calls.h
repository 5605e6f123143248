/* Keeps the driver calls that feedshim adds from disturbing the program: its current context, its
 * graph captures and its thread cancellation. Runs on the thread that makes the calls; no lock. */
#ifndef FEEDSHIM_DRIVER_OWN_CALLS_H
#define FEEDSHIM_DRIVER_OWN_CALLS_H

#include <stdbool.h>

#include "driver/types.h"

struct own_calls {
    unsigned capture_mode;
    int cancel_state;
    bool has_pushed;
};

/* Until own_calls_end, the thread cannot be cancelled, its driver calls do not invalidate a capture
 * that another thread opens meanwhile, and `context` (unless NULL) is current. On failure nothing
 * has changed. */
bool own_calls_begin(struct own_calls *own_calls, CUcontext context);
void own_calls_end(struct own_calls *own_calls);

/* A key that tells the streams of a context apart, as the handle does not: CU_STREAM_PER_THREAD is
 * a different stream on each thread. Never 0. */
uint64_t own_calls_stream_key(CUstream stream);

/* Warns "could not <what>", once in the process. `result` is CUDA_SUCCESS if the failure was not
 * the driver's. */
void own_calls_warn_failure(const char *what, CUresult result);

#endif
