/* The identity and start time of the process that is being measured. Constant after process_start,
 * so any thread may read it with no lock. */
#ifndef FEEDSHIM_STATS_RECORDS_PROCESS_H
#define FEEDSHIM_STATS_RECORDS_PROCESS_H

#include "report/model.h"

/* Once, at start-up. */
void process_start(void);

/* False in a child forked after process_start. */
bool process_is_original(void);

/* Whether the executable is Python itself, not a program that embeds it. */
bool process_is_python(void);

/* At most once: feedshim has stood down because of this driver function or library. */
void process_note_stood_down(const char *culprit);

/* Fills in the identity, and the times counted from the process's start. */
void process_fill(struct report *report, uint64_t first_launch_ns);

#endif
