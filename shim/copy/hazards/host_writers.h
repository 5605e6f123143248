/* Queued work that may still write pageable memory: host functions, graphs, waits for other
 * processes. While any is unfinished, no source is read ahead of its stream's earlier work. */
#ifndef FEEDSHIM_COPY_HAZARDS_HOST_WRITERS_H
#define FEEDSHIM_COPY_HAZARDS_HOST_WRITERS_H

#include <stdbool.h>

#include "driver/types.h"

/* Around the driver call that queues such work. */
void host_writers_begin(void);
void host_writers_end(CUstream stream, bool was_queued);

/* In doubt, true. Call as a guest of the context. Other contexts' work counts as unfinished until
 * they look themselves: a query there could block behind a stuck copy. */
bool host_writers_pending(CUcontext context);

/* From now on, always in doubt. */
void host_writers_lose_track(void);

/* Once the program has pinned or managed memory, any kernel may be waiting for a flag there, which
 * another thread raises only after it has filled a source. */
void host_writers_note_signal_memory(void);
bool host_writers_may_await_host(void);

void host_writers_stream_dropped(CUstream stream);
void host_writers_context_dropped(CUcontext context, bool may_call_driver);

#endif
