/* Reading the kernel's small text files, without stdio or the heap.
 * No state: any thread, no lock. */
#ifndef FEEDSHIM_COMMON_SYSFS_H
#define FEEDSHIM_COMMON_SYSFS_H

#include <sched.h>
#include <stdbool.h>
#include <stddef.h>

/* Well above any real path, and far below PATH_MAX: the caller may have a 16 KiB stack. */
#define SYSFS_PATH_SIZE 1024

/* Reads as much as fits of the file at the formatted path. Keeps errno. */
bool sysfs_read(char *text, size_t size, const char *path_format, ...)
    __attribute__((format(printf, 3, 4)));

/* Parses a list such as "0-3,8" and returns how many it names; 0 if it is malformed. `members` may
 * be NULL; it leaves out numbers beyond CPU_SETSIZE. */
unsigned sysfs_parse_list(const char *text, cpu_set_t *members);

#endif
