/* Which copies may be staged. Decides, and changes nothing. */
#ifndef FEEDSHIM_COPY_POLICY_H
#define FEEDSHIM_COPY_POLICY_H

#include "copy/request.h"

/* False for a copy that is not between host and device, as far as can be told. */
bool policy_direction(const struct copy_call *call, enum direction *direction);

/* For a copy of at least one byte. PASS_NONE if nothing in the process forbids staging and the
 * whole host side is pageable. The current context is then stored in `context`. */
enum pass_reason policy_check_host(const struct copy_call *call, const struct transfer *transfer,
                                   CUcontext *context);
/* After that. PASS_NONE if the stream is the context's, and the whole device side is its plain,
 * accessible memory. */
enum pass_reason policy_check_device(const struct transfer *transfer, CUcontext context);

void policy_count_green_contexts(int change);
bool policy_has_green_contexts(void);

#endif
