/* Tracks host writers: queued work that may still write pageable memory, or wait for someone who
 * does (host functions, graphs, waits for other processes). While one is unfinished, an upload may
 * not read its source before the earlier work of its stream is done.
 *
 * Runs on the program's threads. LOCK_HOST_WRITERS is held across driver calls that create, query
 * and destroy events. */
#ifndef FEEDSHIM_COPY_HAZARDS_HOST_WRITERS_H
#define FEEDSHIM_COPY_HAZARDS_HOST_WRITERS_H

#include <stdbool.h>

#include "driver/types.h"

/* Around the driver call that queues such work. */
void host_writers_begin(void);
void host_writers_end(CUstream stream, bool was_queued);

/* Whether a host writer may be unfinished. Call between own_calls_begin and own_calls_end for this
 * context. Only its own events are queried, since cuEventQuery in another context could block
 * behind a stuck copy: that context's writers count as unfinished until a call for it finds them
 * done. */
bool host_writers_pending(CUcontext context);

/* A host writer may go unseen: from now on host_writers_pending is always true. */
void host_writers_lose_track(void);

/* Once the program has pinned or managed memory, any kernel may be polling a flag there, which
 * another thread sets only after it has filled an upload's source. The first notes that such memory
 * exists, and the second asks. */
void host_writers_note_signal_memory(void);
bool host_writers_may_await_host(void);

void host_writers_stream_dropped(CUstream stream);
void host_writers_context_dropped(CUcontext context, bool may_call_driver);

#endif
