/* Spares a fetch page faults and cache misses. Any thread, no lock. */
#ifndef FEEDSHIM_FETCH_MEMORY_H
#define FEEDSHIM_FETCH_MEMORY_H

#include <stddef.h>

/* Has malloc keep up to 62 MiB of freed memory, unless the program has tuned it. */
void memory_keep_freed(void);

/* For memory that this thread will not read soon: the copy goes past its caches. */
void memory_stream(void *to, const void *from, size_t bytes);

/* Tries to exchange a block from calloc, which is still unused, for one whose address is no
 * multiple of 32. */
void memory_misalign(void **block, size_t bytes);

#endif
