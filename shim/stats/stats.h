/* What the hooks and the copy engine tell the statistics. The functions declared here run on the
 * program's threads, between scope_enter and scope_leave, which keep errno and exclude nested hooks
 * and forked children; only the pause functions are also called outside. Copies, launches and waits
 * name their stream explicitly: CU_STREAM_LEGACY or CU_STREAM_PER_THREAD, never 0.
 *
 * The counters that feedshim's own threads may also use are in records/counters.h. */
#ifndef FEEDSHIM_STATS_STATS_H
#define FEEDSHIM_STATS_STATS_H

#include <stdbool.h>

#include "driver/types.h"
#include "report/kinds.h"
#include "stats/records/allocations.h"
#include "stats/records/counters.h"

/* After a kernel or graph was launched with success. The hottest path. During a pause, as for any
 * capture, the launch adds to the total but does not mark its stream or device as busy. */
void stats_launch(CUstream handle);

struct event_pair;
struct watched_stream;

/* One hooked call in progress, on its caller's stack; zeroed by the caller. */
struct stats_span {
    uint64_t start_ns;
    struct stats_block freed;
};

/* A copy between host and device. */
struct stats_copy {
    /* Set before stats_copy_begin. */
    enum direction direction;
    uint64_t bytes;
    CUstream stream; /* not validated: the program may have passed a bad one */
    bool is_async;
    enum pass_reason reason; /* the plan; by stats_copy_end, what happened */
    /* Set before stats_copy_end, for a staged copy: the part of the call spent only on waiting for
     * the stream's earlier work. */
    uint64_t queue_wait_ns;
    /* Private to the statistics. */
    uint64_t start_ns;
    struct watched_stream *watched;
    struct event_pair *pair;
    uint64_t launches_before;
    bool behind_work;
};
void stats_copy_begin(struct stats_copy *copy);
void stats_copy_end(struct stats_copy *copy, CUresult result);

/* A cheaper pair for a copy that is too small to stage. False: use the pair above instead, as for
 * more than 64 KiB, while a trace is kept, or on a thread that has no slot of its own. */
bool stats_tiny_copy_begin(enum direction direction, uint64_t bytes);
void stats_tiny_copy_end(enum direction direction, uint64_t bytes, bool is_async, CUresult result);

/* Around cuStreamWaitEvent: a stream that waits for another's copy is not computing. */
struct stats_wait {
    struct event_pair *pair;
};
void stats_wait_begin(struct stats_wait *wait, CUstream handle);
void stats_wait_end(struct stats_wait *wait);

/* Around a stream, event or context synchronisation. The first returns the second's argument. */
uint64_t stats_sync_begin(void);
void stats_sync_end(uint64_t start_ns);

/* `key` is the address, or the handle for ALLOC_VMM. Registering counts as ALLOC_PINNED. */
void stats_alloc_begin(struct stats_span *span);
void stats_alloc_end(struct stats_span *span, enum alloc_kind kind, uint64_t key, uint64_t bytes,
                     CUresult result);
/* `kind` is ALLOC_VMM, ALLOC_PINNED, or ALLOC_DEVICE for any other. */
void stats_free_begin(struct stats_span *span, enum alloc_kind kind, uint64_t key);
void stats_free_end(struct stats_span *span, CUresult result);

/* From stats_pause to the matching stats_resume no thread enters the pause gate, so the statistics
 * begin no query of a stream and no use of an event. They may still ask for a context or its
 * device, which cannot harm a capture. Pauses nest, and another thread may resume. One spans every
 * graph capture, and every call that may destroy a stream or a context. */
void stats_pause(void);
void stats_resume(void);
/* While paused, these wait for threads that were already inside the gate. The first waits for all.
 * The second waits for the program's threads, and for the sampler if it is on the stream's device.
 * The third waits only for the sampler, if it is on that device. All give up a second after exit
 * has begun. */
void stats_await_all(void);
void stats_await_capture(CUstream handle);
void stats_await_device(CUdevice device);
/* While paused, before the driver destroys the stream: waits for the sampler to leave its device,
 * and stops watching it. Calls no driver function to clean up, whatever `may_call_driver` says. */
void stats_stream_dropped(CUstream handle, bool may_call_driver);
/* Likewise for a context; also waits for the program's threads. Stops watching its streams, and
 * destroys the events made there if `may_call_driver`. */
void stats_context_dropped(CUcontext context, bool may_call_driver);
/* The same for every context of a device, when not all the handles that will end are known. */
#define STATS_ANY_DEVICE (-1)
void stats_device_dropped(CUdevice device, bool may_call_driver);

#endif
