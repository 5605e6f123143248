/* Reads one saved JSON report, in UTF-8 or UTF-16, and checks that its schema is ours. */
#ifndef FEEDSHIM_JOB_READ_H
#define FEEDSHIM_JOB_READ_H

#include <stdbool.h>

#include "report/model.h"

/* Reads one report file. On failure, prints a message that names the file and the cause. */
bool read_report(const char *path, struct report *report);

#endif
