/* The copy engine, as the hooks see it. */
#ifndef FEEDSHIM_COPY_ENGINE_H
#define FEEDSHIM_COPY_ENGINE_H

#include "copy/request.h"

void engine_start(void);
/* From then on constant: smaller copies are only counted. */
extern uint64_t engine_min_copy;

/* Carries the call out, staged or by the driver, and counts it. */
CUresult engine_copy(const struct copy_call *call);

#endif
