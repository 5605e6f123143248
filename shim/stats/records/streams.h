/* The streams being watched: those that the program has launched or copied on since its first
 * launch, and their contexts' legacy streams. The program's threads add and remove them, under
 * LOCK_STREAMS, which is never held across a driver call. Look-ups and the sampler take no lock.
 *
 * A stream is added inside the pause gate, and removed only once that is shut and the stream's
 * users have left, so a thread inside the gate may use its handles. */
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
    /* The latest copy that has no event pair, and when it should be over if nothing delays it. */
    _Atomic enum activity unpaired_copy;
    _Atomic uint64_t unpaired_copy_until_ns;

    struct event_pair *first_pair, *last_pair; /* under LOCK_EVENT_PAIRS */

    /* The sampler's own. */
    uint64_t seen_launched;
    uint64_t last_launch_ns;
    bool is_within_pair;
};

/* The stream that `handle` means on the calling thread, or NULL if that is not watched. */
struct watched_stream *streams_find(CUstream handle);
/* Starts to watch a stream that the driver has just accepted. NULL if that cannot be done now. */
struct watched_stream *streams_add(CUstream handle);

/* Inside the pause gate: whether a stream that was found outside has not been dropped since. */
static inline bool streams_is_watched(const struct watched_stream *stream)
{
    return streams_find(stream->handle) == stream;
}

/* Fills `list`, which holds STREAMS_MAX, and returns the count. For the sampler. */
size_t streams_list(const struct device *device, struct watched_stream **list);

/* What is about to end: one context of a device, or with NULL for either, all. */
struct ending {
    const struct device *device;
    CUcontext context;
};

static inline bool ending_covers(struct ending ending, const struct device *device,
                                 CUcontext context)
{
    return (!ending.device || ending.device == device) &&
           (!ending.context || ending.context == context);
}

/* NULL if nothing is watched in the context. */
const struct device *streams_device_of(CUcontext context);

/* While the pause gate is shut. `on_drop` is called for each stream, under LOCK_STREAMS, before its
 * slot is freed. */
typedef void streams_drop_fn(struct watched_stream *stream);
void streams_drop(CUstream handle, streams_drop_fn *on_drop);
void streams_drop_ending(struct ending ending, streams_drop_fn *on_drop);

/* For the sampler, outside the pause gate. If the table is half full, stops watching the streams
 * that have nothing left to run, so that new ones find room; their next use adds them again. */
void streams_make_room(void);

#endif
