/* DataLoader batches arrive as fresh shared mappings. Reading one fills its page tables, and the
 * program's munmap then has to clear them and free the pages, on the training thread. So a batch is
 * read through an alias: a second mapping of the same pages, which reaper.c unmaps later.
 *
 * Runs on the program's thread that uploads. LOCK_ALIAS is held while an alias is made. */
#ifndef FEEDSHIM_COPY_BATCHES_ALIAS_H
#define FEEDSHIM_COPY_BATCHES_ALIAS_H

#include <stddef.h>
#include <stdint.h>

struct alias;

/* If the source is such a batch, points `source` at the same bytes in an alias; else NULL. */
struct alias *alias_open(uint64_t *source, size_t bytes);

/* The upload has read all of the source: the alias passes to the reaper threads. */
void alias_close(struct alias *alias);

#endif
