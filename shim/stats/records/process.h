/* The process that is being measured. */
#ifndef FEEDSHIM_STATS_RECORDS_PROCESS_H
#define FEEDSHIM_STATS_RECORDS_PROCESS_H

#include "report/model.h"

/* Notes who it is and when it started. */
void process_start(void);

/* False in a child forked since. */
bool process_is_original(void);

/* Whether the executable is Python itself, not a program that embeds it. */
bool process_is_python(void);

/* Fills in the identity, and the times counted from the process's start. */
void process_fill(struct report *report, uint64_t first_launch_ns);

#endif
