/* Python lines, through the interpreter's stable ABI as found at run time. The main thread names
 * its own line in a pending call, which it runs between two bytecodes. */
#ifndef FEEDSHIM_STATS_SITES_PYTHON_FRAMES_H
#define FEEDSHIM_STATS_SITES_PYTHON_FRAMES_H

#include "stats/records/activity.h"

/* Once, right after interpreter_start has found an interpreter. */
void python_frames_start(void);

/* Books time to the line that the main thread is on. From any thread, with or without the GIL. */
void python_frames_charge(enum activity activity, uint64_t idle_ns, uint64_t busy_ns);

#endif
