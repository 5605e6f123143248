/* The copy engine, as the hooks see it. */
#ifndef FEEDSHIM_COPY_ENGINE_H
#define FEEDSHIM_COPY_ENGINE_H

#include "copy/request.h"

void engine_start(void);
/* From then on constant: smaller copies are only counted. */
extern uint64_t engine_min_copy;

/* Carries the call out, staged or by the driver, and counts it. */
CUresult engine_copy(const struct copy_call *call);

/* Once exit has begun, feedshim adds no driver call. */
bool engine_is_exiting(void);
bool engine_may_stage(void);

/* Frees the memory that feedshim holds on the current device and is not using, without waiting for
 * kernels. Returns the bytes of cached allocations that it had to keep. */
size_t engine_give_back_idle(void);
/* The same for staging, if the device is nearly full: not every allocation in the driver has a
 * hook. */
void engine_keep_headroom(void);
/* The program is learning how much device memory it can have, and that must stay true. The driver
 * may take 2 MiB for a stream and never gives them back, so the side stream is made now. */
void engine_pay_fixed_costs(void);
/* An allocation of the program's failed: frees all device memory, waiting for it if need be. If it
 * returns true, try again and then call engine_make_room_end; none is taken in between. */
bool engine_make_room(void);
void engine_make_room_end(void);

void engine_drop_context(CUcontext context, bool may_call_driver);
/* Once the driver has answered: the context may have outlived the attempt. */
void engine_after_drop(CUcontext context, bool has_ended);

#endif
