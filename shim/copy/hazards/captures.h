/* The graph captures open in this process. While there is one, feedshim adds no driver call that
 * could invalidate it, and the statistics are paused.
 *
 * Runs on the program's threads. LOCK_CAPTURE_ORIGINS guards the table of capturing streams. A hold
 * (captures_hold_off) acts as a shared lock of rank LOCK_CAPTURE_HOLD: taking it never waits, and
 * cuStreamBeginCapture waits for its holders. */
#ifndef FEEDSHIM_COPY_HAZARDS_CAPTURES_H
#define FEEDSHIM_COPY_HAZARDS_CAPTURES_H

#include <stdbool.h>

#include "driver/types.h"

bool captures_any(void);

/* Keeps captures from opening in this context until the same thread calls captures_allow. False,
 * with nothing held, if one is open anywhere. Needed for calls that invalidate a capture in every
 * capture mode: use of the legacy stream, and a wait for the whole context. Holds nest. */
bool captures_hold_off(CUcontext context);
void captures_allow(CUcontext context);

/* Before cuStreamBeginCapture, after it, and after cuStreamEndCapture. The first waits for the
 * context's holders, for at most `patience_ns`. */
void captures_opening(CUstream stream, uint64_t patience_ns);
void captures_opened(CUstream stream, bool succeeded);
void captures_end_attempted(CUstream stream, bool succeeded);

/* Destroying a stream or context ends its captures. These two return how many it had; pass that to
 * captures_close once the driver has destroyed it. */
unsigned captures_forget_stream(CUstream stream);
unsigned captures_forget_context(CUcontext context);
void captures_close(unsigned count);

#endif
