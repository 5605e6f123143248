/* The streams being watched. Look-ups take no lock. A queue is added inside the gate, and removed
 * only once that is shut and its users have left, so those inside may use its handles. */
#ifndef FEEDSHIM_STATS_RECORDS_STREAMS_H
#define FEEDSHIM_STATS_RECORDS_STREAMS_H

#include "driver/types.h"
#include "stats/records/activity.h"
#include "stats/records/devices.h"

#define STREAMS_MAX 1024

struct watched_stream {
    CUstream handle; /* CU_STREAM_PER_THREAD is for its own thread only */
    CUcontext context;
    struct device *device;
    struct watched_stream *legacy; /* of the same context; may be this one */
    bool non_blocking;

    _Atomic uint64_t launched; /* the device's number for the latest launch here */
    _Atomic uint64_t finished; /* `launched` when the stream was last known to be empty */
    /* The latest copy that has no bracket, and when it is sure to be over if nothing delays it. */
    _Atomic enum activity unpaired_copy;
    _Atomic uint64_t unpaired_copy_until_ns;

    struct event_pair *first_pair, *last_pair; /* under the brackets' lock */

    /* The sampler's own. */
    uint64_t seen_launched;
    uint64_t last_launch_ns;
    bool is_within_pair;
};

/* The calling thread's meaning of `stream`, or NULL if that is not watched. */
struct watched_stream *streams_find(CUstream handle);
/* Starts to watch a stream that the driver has just accepted. NULL if that cannot be done now. */
struct watched_stream *streams_add(CUstream handle);

/* Inside the gate: whether a queue that was found outside has not been dropped since. */
static inline bool streams_is_watched(const struct watched_stream *stream)
{
    return streams_find(stream->handle) == stream;
}

/* Fills `list`, which has room for QUEUES_MAX, and returns the count. For the sampler. */
size_t streams_list(const struct device *device, struct watched_stream **list);

/* NULL if nothing is watched in the context. */
const struct device *streams_device_of(CUcontext context);

/* While the pause gate is shut. `on_drop` is called for each stream, under LOCK_STREAMS, before its
 * slot is freed. A NULL device means all. */
typedef void streams_drop_fn(struct watched_stream *stream);
void streams_drop(CUstream handle, streams_drop_fn *on_drop);
void streams_drop_device(const struct device *device, streams_drop_fn *on_drop);

#endif
