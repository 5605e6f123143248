/* Reads a job's reports from files and folders, then merges and judges them. */
#ifndef FEEDSHIM_JOB_LOAD_H
#define FEEDSHIM_JOB_LOAD_H

#include "job/job.h"

/* Reads the named files, and the *.json files under the named folders. Never NULL: with no
 * readable report, the job's `count` is 0. Release it with job_free. */
struct job *job_load(const char *const *paths, size_t count);
void job_free(struct job *job);

/* Whether job_load would read a file of this name that it finds in a folder. */
bool job_is_report_name(const char *name);

#endif
