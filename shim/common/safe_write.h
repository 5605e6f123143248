/* Writes that cannot harm the host program: they raise no SIGPIPE or SIGXFSZ, are no cancellation
 * point, and give up on a pipe that stays full for 2 s. Any thread, no lock. */
#ifndef FEEDSHIM_COMMON_SAFE_WRITE_H
#define FEEDSHIM_COMMON_SAFE_WRITE_H

#include <stddef.h>

/* Writes all of `data`. Returns 0 or an error number, and keeps errno. */
int safe_write(int descriptor, const void *data, size_t size);

/* The same for descriptor 2, but only while it is the file that the process started with, or the
 * program has plainly redirected it (EBADF otherwise): a program that closed it may since have
 * opened its own data under that number. */
int safe_write_stderr(const void *data, size_t size);

#endif
