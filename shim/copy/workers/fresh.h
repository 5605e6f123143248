/* Prepares a destination that has no pages yet, such as a new tensor's. Taking a fault for each
 * 4 KiB costs several times as much as the copy, so it gets huge pages where that is safe, and the
 * workers fault these in side by side. No lock. */
#ifndef FEEDSHIM_COPY_WORKERS_FRESH_H
#define FEEDSHIM_COPY_WORKERS_FRESH_H

#include "copy/workers/workers.h"

/* Once, before any copy. */
void fresh_start(void);

/* For a lane's leader, between jobs; safe in a signal handler, but for errno. The copy fills all of
 * the range, and changes no byte here. Returns whether the range is fresh. */
bool fresh_prepare(struct lane *lane, char *start, size_t bytes, unsigned workers);

#endif
