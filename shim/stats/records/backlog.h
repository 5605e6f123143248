/* Kernels launched microseconds apart keep a stream "busy" by their latency alone. What tells that
 * from real work is whether a backlog builds up: the launching thread records an event, and looks a
 * few launches later whether the GPU has passed it. */
#ifndef FEEDSHIM_STATS_RECORDS_BACKLOG_H
#define FEEDSHIM_STATS_RECORDS_BACKLOG_H

#include "stats/records/streams.h"

/* For the sampler, at every sample. Returns whether launches are rapid and a check since they
 * became so found the GPU keeping up; asks for another check from time to time. */
bool backlog_is_absent(struct device *device, bool is_rapid, uint64_t now_ns);

/* After a launch, if the device's `backlog_check_due` is set. */
void backlog_check(struct watched_stream *stream, uint64_t launch_number);

/* While the gate is shut. A NULL device means all. */
void backlog_drop_device(const struct device *device, bool may_call_driver);

#endif
