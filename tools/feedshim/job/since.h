/* Reduces a job to what has happened since an earlier snapshot of it. */
#ifndef FEEDSHIM_JOB_SINCE_H
#define FEEDSHIM_JOB_SINCE_H

#include "job/job.h"

/* `path` is a report of one process, a folder of them, or a whole job's merged report. A process
 * that it lacks has started since, and counts whole. False, after a message, if it does not fit. */
bool job_keep_since(struct job *job, const char *path);

#endif
