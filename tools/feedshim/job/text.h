/* A job on one terminal screen. */
#ifndef FEEDSHIM_JOB_TEXT_H
#define FEEDSHIM_JOB_TEXT_H

#include <stdio.h>

#include "job/job.h"

/* `full` adds the counters, and more ranks. */
void job_print_text(const struct job *job, bool full, FILE *out);

#endif
