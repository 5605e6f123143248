/* Asks the driver what a copy's pointers and stream are, for plan.c. Runs on the program's thread
 * that copies; no state and no lock. */
#ifndef FEEDSHIM_COPY_ELIGIBILITY_H
#define FEEDSHIM_COPY_ELIGIBILITY_H

#include "copy/request.h"

/* False for a copy that is not between host and device, as far as can be told. */
bool eligibility_direction(const struct copy_call *call, enum direction *direction);

/* For a copy of at least one byte. PASS_NONE if the whole host side is pageable; and if the whole
 * device side is plain, accessible memory of `context`, which is the current one. */
enum pass_reason eligibility_check_host(const struct transfer *transfer);
enum pass_reason eligibility_check_device(const struct transfer *transfer, CUcontext context);

/* Whether the stream belongs to `context`, and waits only for what cuStreamQuery can see. */
bool eligibility_owns_stream(CUcontext context, CUstream stream);

#endif
