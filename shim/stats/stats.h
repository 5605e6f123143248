/* What the hooks and the copy engine tell the statistics. Called on the program's threads, only
 * after stats_start, never nested in another hook and never in a child forked after stats_start.
 * Streams are explicit: CU_STREAM_LEGACY or CU_STREAM_PER_THREAD, never 0. The hooks keep errno. */
#ifndef FEEDSHIM_STATS_STATS_H
#define FEEDSHIM_STATS_STATS_H

#include <stdbool.h>

#include "driver/types.h"
#include "report/kinds.h"
#include "stats/records/allocations.h"
#include "stats/records/counters.h"

/* After a kernel or graph was launched with success, also into a capture. The hottest path. */
void stats_launch(CUstream stream);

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
    /* The statistics' own. */
    uint64_t start_ns;
    struct watched_stream *watched;
    struct event_pair *pair;
    uint64_t launches_before;
    bool behind_work;
};
void stats_copy_begin(struct stats_copy *copy);
void stats_copy_end(struct stats_copy *copy, CUresult result);

/* A shorter way for a copy that is too small to stage. False: it must take the one above. */
bool stats_tiny_copy_begin(enum direction direction, uint64_t bytes);
void stats_tiny_copy_end(enum direction direction, uint64_t bytes, bool is_async, CUresult result);

/* Around cuStreamWaitEvent: a stream that waits for another's copy is not computing. */
struct stats_wait {
    struct event_pair *pair;
};
void stats_wait_begin(struct stats_wait *wait, CUstream stream);
void stats_wait_end(struct stats_wait *wait);

/* The first returns the second's argument. */
uint64_t stats_sync_begin(void);
void stats_sync_end(uint64_t start_ns);

/* Whether the calling thread has launched kernels since it last waited for any. */
bool stats_thread_is_ahead(void);

/* `key` is the address, or the handle for ALLOC_VMM. Registering counts as ALLOC_PINNED. */
void stats_alloc_begin(struct stats_span *span);
void stats_alloc_end(struct stats_span *span, enum alloc_kind kind, uint64_t key, uint64_t bytes,
                     CUresult result);
/* `kind` is ALLOC_VMM, ALLOC_PINNED, or ALLOC_DEVICE for any other. */
void stats_free_begin(struct stats_span *span, enum alloc_kind kind, uint64_t key);
void stats_free_end(struct stats_span *span, CUresult result);

/* From stats_pause to the matching stats_resume the statistics begin no further round of driver
 * calls. Pauses nest, and another thread may resume. One spans every graph capture, and every call
 * that may destroy a stream or a context. */
void stats_pause(void);
void stats_resume(void);
/* While paused, these wait for the rounds under way: all, those that could spoil a capture on this
 * stream, or those that use this device's contexts. */
void stats_await_all(void);
void stats_await_capture(CUstream stream);
void stats_await_device(CUdevice device);
/* While paused, before the driver destroys it. These two wait for the rounds that use it, and may
 * call the driver to clean up, unless `may_call_driver` is false. A NULL context stands for one
 * whose handle is unknown. */
void stats_stream_dropped(CUstream stream, bool may_call_driver);
void stats_context_dropped(CUcontext context, bool may_call_driver);

#endif
