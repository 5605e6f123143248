/* Prepares a destination that has no pages yet, such as a new tensor's. Taking a fault for each
 * 4 KiB costs several times as much as the copy, so it gets huge pages where that is safe, and the
 * workers fault these in side by side. No lock. */
#ifndef FEEDSHIM_COPY_WORKERS_FRESH_H
#define FEEDSHIM_COPY_WORKERS_FRESH_H

#include "copy/workers/workers.h"

/* Once, before any copy. */
void fresh_start(void);

/* Judged by one page. Both this and the next are safe in a signal handler, but for errno. */
bool fresh_lacks_pages(const char *start, size_t bytes);

/* For a lane's leader, between jobs, and a range that lacks pages and that the copy fills. Changes
 * no byte. False if the kernel cannot fault pages in ahead. */
bool fresh_prepare(struct lane *lane, char *start, size_t bytes, unsigned workers);

#endif
