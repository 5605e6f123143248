/* Output paths from patterns: %p process id, %h host name, %r rank (0 outside a job), %q{VAR} a
 * variable's value ("unset" if empty), %% a percent sign, and a leading ~/ for the home folder.
 * No state: any thread, no lock. */
#ifndef FEEDSHIM_COMMON_PATH_PATTERN_H
#define FEEDSHIM_COMMON_PATH_PATTERN_H

#include <stddef.h>

/* NULL, or a constant text that says what is wrong with the pattern. */
const char *path_pattern_check(const char *pattern);

/* Writes the absolute path, so that a later chdir does not move it. A substituted value stays
 * within one name: its slashes, control characters and leading dot become '_'. Returns NULL, or a
 * constant text that says why there is no path. `size` is at least 1. Keeps errno. */
const char *path_pattern_expand(const char *pattern, char *path, size_t size);

/* Creates the missing folders above a file. Returns 0 or an error number, and keeps errno. */
int path_pattern_make_parents(const char *path);

#endif
