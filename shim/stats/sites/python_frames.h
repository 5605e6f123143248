/* Finds the Python line for sampled time. Any thread adds time to atomic totals and requests a
 * pending call, in which the main thread walks its own frames with the GIL held. No lock of its
 * own. */
#ifndef FEEDSHIM_STATS_SITES_PYTHON_FRAMES_H
#define FEEDSHIM_STATS_SITES_PYTHON_FRAMES_H

#include "stats/records/activity.h"

/* Once, right after interpreter_start has found an interpreter. */
void python_frames_start(void);

/* Charges time to the line that the main thread is on. From any thread, with or without the GIL. */
void python_frames_charge(enum activity activity, uint64_t idle_ns, uint64_t busy_ns);

#endif
