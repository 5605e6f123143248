/* Reports as metrics in Prometheus's text format, without timestamps. */
#ifndef FEEDSHIM_JOB_PROMETHEUS_H
#define FEEDSHIM_JOB_PROMETHEUS_H

#include <stdio.h>

#include "report/model.h"

/* Each report covers its process's whole run, so that no counter falls. */
void prometheus_print(struct report *const *processes, size_t count, FILE *out);

#endif
