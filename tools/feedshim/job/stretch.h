/* The stretch of a process's run between two of its snapshots, as a report of its own. */
#ifndef FEEDSHIM_JOB_STRETCH_H
#define FEEDSHIM_JOB_STRETCH_H

#include "report/model.h"

/* 0 if both are snapshots of one process. Ignores the rank, which a process may learn late. */
int stretch_process_order(const struct report *a, const struct report *b);

/* Leaves in `later` what has happened since `earlier`; both have one scale. Fields follow their
 * kinds in model.h. A stretch has no start-up, and no warm-up of its own. */
void stretch_subtract(struct report *later, const struct report *earlier);

/* The same, but starting at the next GPU work as a whole run does, if the GPU had none at the time
 * of `earlier`: the pause before a notebook's cell is not part of that cell. */
void stretch_subtract_from_next_work(struct report *later, const struct report *earlier);

#endif
