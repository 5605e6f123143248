/* Finds the rank that holds the others back.
 *
 * The highest idle share is not enough, because ranks wait for the slowest. In a collective on the
 * GPU (NCCL) those that wait look busy; in one on the host (gloo, MPI) they look as idle as the
 * straggler, and only the place tells them apart. straggler.c has a test for each case. */
#ifndef FEEDSHIM_JOB_STRAGGLER_H
#define FEEDSHIM_JOB_STRAGGLER_H

#include "job/job.h"

/* Sets job->straggler and job->evidence. Each rank's warm-up is left out. */
void job_find_straggler(struct job *job);

#endif
