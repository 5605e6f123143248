/* Queued work that may still write pageable memory: host functions, graphs, waits for other
 * processes. While any is unfinished, no source is read ahead of its stream's earlier work. */
#ifndef FEEDSHIM_COPY_WRITERS_H
#define FEEDSHIM_COPY_WRITERS_H

#include <stdbool.h>

#include "driver/types.h"

/* Around the driver call that queues such work. */
void writers_begin(void);
void writers_end(CUstream stream, bool was_queued);

/* In doubt, true. Call as a guest. */
bool writers_pending(void);

/* From now on, always in doubt. */
void writers_lose_track(void);

void writers_stream_dropped(CUstream stream);
void writers_context_dropped(CUcontext context, bool may_call_driver);

#endif
