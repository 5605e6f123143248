/* Copies from host memory to host memory, shared among a GPU's workers. Any thread may call. There
 * is no lock: a copy that finds no free lane, or is in a forked child, runs on its caller alone. */
#ifndef FEEDSHIM_COPY_HOST_COPY_H
#define FEEDSHIM_COPY_HOST_COPY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* For the DataLoader layer, which pins batches with it. The two ranges do not overlap, and no fault
 * handler of the program's fills either. */
void host_copy(void *to, const void *from, size_t bytes);

/* Starts the current GPU's workers, unless some GPU has them. */
void host_copy_start_workers(void);

struct host_copy_times {
    uint64_t shared_ns;
    uint64_t alone_ns; /* an estimate; 0 if there is none */
};

/* For the program's memory, and safe in a signal handler but for errno. The ranges do not overlap.
 * False: the caller must make the whole copy. Adds to `times`. */
bool host_copy_try(char *to, const char *from, size_t bytes, struct host_copy_times *times);

#endif
