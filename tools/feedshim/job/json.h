/* A job as JSON: a report of the totals, which reads back like any other, and one line for
 * each process. */
#ifndef FEEDSHIM_JOB_JSON_H
#define FEEDSHIM_JOB_JSON_H

#include <stdio.h>

#include "job/job.h"

void job_print_json(const struct job *job, FILE *out);

#endif
