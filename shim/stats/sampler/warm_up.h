/* Finds where a run's warm-up ends. Pure functions: any thread, no lock. */
#ifndef FEEDSHIM_STATS_SAMPLER_WARM_UP_H
#define FEEDSHIM_STATS_SAMPLER_WARM_UP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* How far the run had got at one moment. Each figure counts from the first kernel. */
struct progress {
    uint64_t window_ns, idle_ns, launches, steps;
};

struct warm_up {
    size_t end; /* an index into the points, before the last */
    bool has_settled;
};

/* `points` are in order of time, and there are at least two. `backlog` is the number of steps that
 * warm-up lets a loader prepare, which then come faster than it can keep up. */
struct warm_up warm_up_find(const struct progress *points, size_t count, uint64_t backlog);

#endif
