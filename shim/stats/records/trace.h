/* FEEDSHIM_TRACE: copies, waits, allocations and idle gaps, kept in capped lists and written as a
 * Chrome trace. The program's threads and the sampler append with no lock; the publisher writes. */
#ifndef FEEDSHIM_STATS_RECORDS_TRACE_H
#define FEEDSHIM_STATS_RECORDS_TRACE_H

#include "stats/records/activity.h"

void trace_start(void);
bool trace_is_on(void);

/* These do nothing before trace_start. */
void trace_call(enum activity call, uint64_t start_ns, uint64_t length_ns, uint64_t bytes,
                uint64_t queue_wait_ns);
void trace_gap(unsigned ordinal, enum cause cause, uint64_t start_ns, uint64_t length_ns);

/* Changes whenever an event is kept. */
uint64_t trace_version(void);

/* Returns 0 or an error number. One caller at a time. */
int trace_write(int descriptor, const struct report *report);

#endif
