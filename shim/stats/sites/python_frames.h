/* Finds the user's line in a thread's Python stack, and the library function and task under it.
 * Runs on the sampler and on the program's threads, without the GIL; no lock. */
#ifndef FEEDSHIM_STATS_SITES_PYTHON_FRAMES_H
#define FEEDSHIM_STATS_SITES_PYTHON_FRAMES_H

#include "stats/records/threads.h"
#include "stats/sites/place.h"

/* False if the stack could not be read. */
bool python_frames_locate(const struct program_thread *thread, struct place *place);

/* Whether a Python file is installed or generated, and so not the user's. Any process. */
bool python_frames_is_library(const char *file);

#endif
