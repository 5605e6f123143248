/* A copy from host memory to host memory, shared among copy threads of its own. The DataLoader
 * layer pins batches with it. Any thread may call. There is no lock: a copy that finds the threads
 * in use, or is in a forked child, runs on its caller alone. */
#ifndef FEEDSHIM_COPY_HOST_COPY_H
#define FEEDSHIM_COPY_HOST_COPY_H

#include <stddef.h>

/* The two ranges do not overlap, and no fault handler of the program's fills either. */
void host_copy(void *to, const void *from, size_t bytes);

#endif
