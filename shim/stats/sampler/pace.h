/* How often the sampler looks. Each sample can hold up a launching thread, and a long run needs
 * fewer a second to be exact, so they thin out with its age. Any thread; no state or lock. */
#ifndef FEEDSHIM_STATS_SAMPLER_PACE_H
#define FEEDSHIM_STATS_SAMPLER_PACE_H

#include "common/clock.h"
#include "common/numbers.h"
#include "stats/records/trace.h"

#define PACE_FIRST_INTERVAL_NS (2 * NS_PER_MS)
#define PACE_LAST_INTERVAL_NS (8 * NS_PER_MS)
#define PACE_AGE_PER_INTERVAL 1000

/* The mean time between samples, `age_ns` after the first launch. A trace shows each gap, so it
 * keeps the first pace. */
static inline uint64_t pace_interval_ns(uint64_t age_ns)
{
    return clamp_u64(trace_is_on() ? 0 : age_ns / PACE_AGE_PER_INTERVAL, PACE_FIRST_INTERVAL_NS,
                     PACE_LAST_INTERVAL_NS);
}

#endif
