/* The graph captures open in this process. While there is one, feedshim adds no driver call that
 * could spoil it, and the statistics are paused. */
#ifndef FEEDSHIM_COPY_HAZARDS_CAPTURES_H
#define FEEDSHIM_COPY_HAZARDS_CAPTURES_H

#include <stdbool.h>

#include "driver/types.h"

bool captures_any(void);

/* Keeps captures from opening in this context until captures_allow; false if one is open anywhere.
 * For what spoils a capture in every mode: use of the legacy stream, a wait for the whole context.
 */
bool captures_hold_off(CUcontext context);
void captures_allow(CUcontext context);

/* Before and after the driver's call. */
void captures_opening(CUstream stream);
void captures_opened(CUstream stream, bool succeeded);
void captures_end_attempted(CUstream stream, bool succeeded);

/* Destroying a stream or context ends its captures. These two give their number, to be closed once
 * the driver has done so. */
unsigned captures_forget_stream(CUstream stream);
unsigned captures_forget_context(CUcontext context);
void captures_close(unsigned count);

#endif
