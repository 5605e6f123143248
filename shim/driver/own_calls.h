/* Manners for the driver calls that feedshim adds on a thread of the program's. */
#ifndef FEEDSHIM_DRIVER_OWN_CALLS_H
#define FEEDSHIM_DRIVER_OWN_CALLS_H

#include <stdbool.h>

#include "driver/types.h"

struct guest {
    unsigned capture_mode;
    int cancel_state;
    bool has_pushed;
};

/* Until guest_end, the thread cannot be cancelled, its calls do not spoil a capture that another
 * thread opens meanwhile, and `context` (unless NULL) is current. On failure nothing has changed.
 */
bool guest_begin(struct guest *guest, CUcontext context);
void guest_end(struct guest *guest);

/* Names a stream within its context. Every thread has its own CU_STREAM_PER_THREAD. Never 0. */
uint64_t guest_stream_key(CUstream stream);

/* Something of feedshim's own failed. Warns the first time. */
void guest_warn_failure(const char *what, CUresult result);

#endif
