/* Tells a launch-bound stream from a computing one. Kernels launched microseconds apart keep
 * cuStreamQuery answering "busy" by their latency alone, but only real work builds up a backlog. So
 * the launching thread records an event, and checks a few launches later whether the GPU has passed
 * it.
 *
 * The sampler asks for checks, and launching threads make them inside the pause gate. No lock: a
 * thread that finds a device's check in use skips it. */
#ifndef FEEDSHIM_STATS_RECORDS_BACKLOG_H
#define FEEDSHIM_STATS_RECORDS_BACKLOG_H

#include "stats/records/streams.h"

/* For the sampler, at every sample. Returns whether launches are rapid and a check since they
 * became so found the GPU keeping up; asks for another check from time to time. */
bool backlog_is_absent(struct device *device, bool is_rapid, uint64_t now_ns);

/* After a launch, if the device's `backlog_check_due` is set. */
void backlog_check(struct watched_stream *stream, uint64_t launch_number);

/* While the pause gate is shut. */
void backlog_drop_ending(struct ending ending, bool may_call_driver);

#endif
