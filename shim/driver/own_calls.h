/* Manners for the driver calls that feedshim adds on a thread of the program's. */
#ifndef FEEDSHIM_DRIVER_OWN_CALLS_H
#define FEEDSHIM_DRIVER_OWN_CALLS_H

#include <stdbool.h>

#include "driver/types.h"

struct own_calls {
    unsigned capture_mode;
    int cancel_state;
    bool has_pushed;
};

/* Until own_calls_end, the thread cannot be cancelled, its calls do not spoil a capture that
 * another thread opens meanwhile, and `context` (unless NULL) is current. On failure nothing has
 * changed.
 */
bool own_calls_begin(struct own_calls *own_calls, CUcontext context);
void own_calls_end(struct own_calls *own_calls);

/* Names a stream within its context. Every thread has its own CU_STREAM_PER_THREAD. Never 0. */
uint64_t own_calls_stream_key(CUstream stream);

/* Something of feedshim's own failed. Warns the first time. */
void own_calls_warn_failure(const char *what, CUresult result);

#endif
