/* What a report's file says about its process now, rather than when it was written. */
#ifndef FEEDSHIM_JOB_LIVE_H
#define FEEDSHIM_JOB_LIVE_H

#include <stdbool.h>

#include "common/clock.h"
#include "report/model.h"

/* A running process rewrites its file every 2 s, unless nothing has changed. */
#define LIVE_OVERDUE_NS (4 * NS_PER_S)

/* Whether a process holds the file at `path` as its own. The library locks it with flock, which
 * some network file systems do not show to other nodes. */
bool live_is_held(const char *path);

/* For the file of a process that still runs: if it is overdue, the GPU has had no work since, and
 * the quiet time is counted on to the present by the wall clock. */
void live_count_on(struct report *report);

#endif
