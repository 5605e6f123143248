/* Tells a thread that is between two launches from one that is busy with something else, at no cost
 * to the launches: the sampler sleeps for a moment, and sees whether their count has grown. For the
 * sampler, outside the pause gate; no lock. */
#ifndef FEEDSHIM_STATS_SITES_LAUNCH_PROBE_H
#define FEEDSHIM_STATS_SITES_LAUNCH_PROBE_H

#include "stats/records/threads.h"

/* `activity` is one of the two outside CUDA calls. */
bool launch_probe_is_launching(struct program_thread *thread, enum activity activity);

#endif
