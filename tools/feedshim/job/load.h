/* Reads a job's reports from files and folders, then merges and judges them. */
#ifndef FEEDSHIM_JOB_LOAD_H
#define FEEDSHIM_JOB_LOAD_H

#include <sys/stat.h>

#include "job/job.h"

/* Reads the named files, and the *.json files under the named folders. Never NULL: with no
 * readable report, the job's `count` is 0. Release it with job_free. */
struct job *job_load(const char *const *paths, size_t count);
void job_free(struct job *job);

/* Merges and judges the job's processes anew, after a change to them. There is at least one. */
void job_conclude(struct job *job);

/* Calls `found` for each file that job_load would read for this path. Returns how many files and
 * folders could not be examined, each with a message printed. */
typedef void job_file_fn(const char *path, const struct stat *status, void *context);
size_t job_find_files(const char *path, job_file_fn *found, void *context);

/* Whether job_load would read a file of this name that it finds in a folder. */
bool job_is_report_name(const char *name);

#endif
