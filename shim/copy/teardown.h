/* Drops all that the copy engine holds for a context, around the driver call that ends it. Runs on
 * the program's thread that makes the call, and takes no lock of its own. */
#ifndef FEEDSHIM_COPY_TEARDOWN_H
#define FEEDSHIM_COPY_TEARDOWN_H

#include <stdbool.h>

#include "driver/types.h"

void teardown_begin(CUcontext context, bool may_call_driver);
/* After each teardown_begin, once the driver has answered: the context may have outlived the
 * attempt. */
void teardown_end(CUcontext context, bool has_ended);

#endif
