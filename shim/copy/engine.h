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

void engine_drop_context(CUcontext context, bool may_call_driver);
/* After each of those, once the driver has answered: the context may have outlived the attempt. */
void engine_after_drop(CUcontext context, bool has_ended);

#endif
