/* What the Check suites share. */
#ifndef FEEDSHIM_TESTS_UNIT_UNIT_H
#define FEEDSHIM_TESTS_UNIT_UNIT_H

#include <check.h>

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof *(array)))

/* Runs the tests, each in a process of its own, and returns main's exit status. */
int unit_run(const char *name, TCase *tests);

/* An empty folder, the same throughout one test and removed after it. */
const char *unit_folder(void);

/* Writes a file, and the folders above it, under unit_folder(). */
void unit_write_file(const char *relative_path, const char *text);

#endif
