/* Counts a memcpy to or from pinned memory as time of the pinned upload or download that it is a
 * part of; the bytes count with that copy. Any thread, signal handlers included; no lock. */
#ifndef FEEDSHIM_STATS_HOST_COPIES_H
#define FEEDSHIM_STATS_HOST_COPIES_H

#include "stats/records/threads.h"

struct stats_host_copy {
    enum activity activity;
    uint64_t start_ns;
    struct program_thread *thread; /* NULL unless the sampler has been told */
};

struct stats_host_copy stats_host_copy_begin(enum direction direction, size_t bytes);
void stats_host_copy_end(const struct stats_host_copy *copy);

#endif
