/* A stream that runs a copy, or waits for one, answers cuStreamQuery with "busy" though it computes
 * nothing. A pair of events recorded around such an operation lets the sampler tell, and times the
 * transfer.
 *
 * The program's threads open and close pairs, and the sampler retires them. LOCK_EVENT_PAIRS guards
 * their states and each stream's list, and is never held across a driver call. */
#ifndef FEEDSHIM_STATS_RECORDS_EVENT_PAIRS_H
#define FEEDSHIM_STATS_RECORDS_EVENT_PAIRS_H

#include "stats/records/streams.h"
#include "stats/records/threads.h"

/* How a copy was counted when its call returned; the events then give the real transfer time. */
struct copy_timing {
    enum {
        TIMING_FINAL,
        TIMING_ESTIMATED, /* `transfer_ns` of `call_ns` is a guess, and the rest is queue wait */
        TIMING_MISSING,   /* the call did not wait for the transfer */
    } kind;
    uint64_t bytes, call_ns, transfer_ns;
};

/* Before the operation, on its own thread. `activity` is the copy, or ACTIVITY_NONE for a wait.
 * The first event is left out on an empty stream, unless `always_time`. May return NULL. */
struct event_pair *event_pairs_open(struct watched_stream *stream, enum activity activity,
                                    bool always_time);
bool event_pairs_is_behind_work(const struct event_pair *pair);
/* After it. `still_queued`: the operation may outlast the call. */
void event_pairs_close(struct event_pair *pair, enum activity activity, bool still_queued,
                       struct copy_timing timing);

bool event_pairs_copy_outstanding(void);

/* For the sampler, inside the pause gate: retires the stream's finished pairs, and says whether the
 * GPU is now between the events of one; if so, for which activity and thread. */
bool event_pairs_poll(struct watched_stream *stream, enum activity *activity,
                      struct program_thread **thread);

/* While the pause gate is shut. Drop a context's streams before the context. */
void event_pairs_drop_stream(struct watched_stream *stream);
void event_pairs_drop_ending(struct ending ending, bool may_call_driver);

#endif
