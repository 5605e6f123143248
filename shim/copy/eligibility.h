/* Which copies may be staged. Decides, and changes nothing. */
#ifndef FEEDSHIM_COPY_ELIGIBILITY_H
#define FEEDSHIM_COPY_ELIGIBILITY_H

#include "copy/request.h"

/* False for a copy that is not between host and device, as far as can be told. */
bool eligibility_direction(const struct copy_call *call, enum direction *direction);

/* For a copy of at least one byte. PASS_NONE if the whole host side is pageable and the whole
 * device side is plain, accessible memory of the current context, which is then stored in
 * `context`. */
enum pass_reason eligibility_check(const struct copy_call *call, const struct transfer *transfer,
                                   CUcontext *context);

#endif
