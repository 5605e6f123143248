/* Second mappings of shared host memory. feedshim reads and fills a batch through its alias, so
 * that the program's own mapping has no page tables until the program touches it (untouched.h).
 *
 * Any thread; LOCK_ALIASES guards the table. A forked child has no aliases. */
#ifndef FEEDSHIM_COPY_POOLS_ALIASES_H
#define FEEDSHIM_COPY_POOLS_ALIASES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The range must be one mapping. NULL if that is not shared, or no alias is to be had.
 * `id` tells the memory from any that was at this address before. An alias lasts until it is
 * dropped, or another is made for the same address. */
char *aliases_get(uint64_t start, size_t bytes, uint64_t id, bool *is_new);
/* Before the memory at `start` is unmapped. */
void aliases_drop(uint64_t start);

#endif
