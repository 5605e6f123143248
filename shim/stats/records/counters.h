/* Totals of the copies that are not tiny, and of what the copy engine did. Any thread; no lock. */
#ifndef FEEDSHIM_STATS_RECORDS_COUNTERS_H
#define FEEDSHIM_STATS_RECORDS_COUNTERS_H

#include "stats/records/activity.h"

/* A count of bytes in use, and the most it has been. */
struct level {
    _Atomic uint64_t live, peak;
};
void level_change(struct level *level, int64_t change);

void counters_copy(enum direction direction, enum pass_reason reason, uint64_t bytes);
void counters_copy_time(enum activity copy, uint64_t bytes, uint64_t transfer_ns,
                        uint64_t queue_wait_ns);
/* Replaces an estimate; the difference goes to or comes from the queue wait. */
void counters_correct_transfer(enum activity copy, uint64_t estimated_ns, uint64_t measured_ns);

/* How long a copy takes with nothing ahead of it, going by those that were timed. */
uint64_t counters_likely_transfer_ns(enum activity copy, uint64_t bytes);
void counters_learn_rate(enum activity copy, uint64_t bytes, uint64_t transfer_ns);

/* For the copy engine, on any thread. `change` is in bytes. */
void stats_engine_event(enum engine_event event, uint64_t bytes);
void stats_own_memory(enum own_memory kind, int64_t change);
/* How many copy workers run, or are planned, beside the copying thread. The last call counts. */
void stats_workers(unsigned count);
/* The engine timed part of a pageable copy on the driver's own path, with the stream idle. */
void stats_stock_sample(enum direction direction, uint64_t bytes, uint64_t elapsed_ns);

void counters_fill(struct report *report);

#endif
