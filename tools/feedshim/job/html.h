/* A job as one HTML page: markup, style and SVG, with no script and nothing to fetch. */
#ifndef FEEDSHIM_JOB_HTML_H
#define FEEDSHIM_JOB_HTML_H

#include <stdio.h>

#include "job/job.h"

void job_print_html(const struct job *job, FILE *out);

#endif
