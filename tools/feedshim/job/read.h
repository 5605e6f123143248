/* Reading and showing report files: what the other subcommands use. */
#ifndef FEEDSHIM_JOB_READ_H
#define FEEDSHIM_JOB_READ_H

#include <stdbool.h>
#include <stdio.h>

#include "report/model.h"

/* Prints one merged text report for these files and folders. A file that cannot be read gets a
 * message on stderr. Returns how many reports were read; with none it prints nothing to `out`. */
size_t reports_print(const char *const *paths, size_t count, FILE *out);

/* Reads one report file. On failure, prints a message that names the file and the cause. */
bool report_read(const char *path, struct report *report);

#endif
