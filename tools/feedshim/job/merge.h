/* Adds a job's reports up, and takes their mean. */
#ifndef FEEDSHIM_JOB_MERGE_H
#define FEEDSHIM_JOB_MERGE_H

#include "job/job.h"

/* Fills job->sums, job->total and job->mean. The job has been surveyed. */
void job_merge(struct job *job);

/* One site of one process. */
struct job_site {
    const struct report_site *site;
    const struct report *process;
};
/* Every process's sites. Those of one place and cause are adjacent, the costliest first. The
 * caller frees the array. */
struct job_site *job_sites(const struct job *job, size_t *count);
bool job_same_site(const struct report_site *a, const struct report_site *b);

#endif
