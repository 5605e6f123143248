/* Sets of address ranges, to tell whether any part of a buffer is pinned or imported: the driver
 * answers that only for single addresses. Runs on the program's threads. Each set has a lock of
 * rank LOCK_RANGES, under which no driver call is made. */
#ifndef FEEDSHIM_COPY_HAZARDS_RANGES_H
#define FEEDSHIM_COPY_HAZARDS_RANGES_H

#include <stdbool.h>

#include "driver/types.h"

extern struct ranges pinned_ranges;   /* the program's pinned and registered host memory */
extern struct ranges imported_ranges; /* device memory opened from another process */

/* The range belongs to the current context. */
void ranges_add(struct ranges *ranges, uint64_t start, size_t bytes);
void ranges_remove(struct ranges *ranges, uint64_t start);
void ranges_drop_context(struct ranges *ranges, CUcontext context);

/* Also true once a range could not be recorded. */
bool ranges_overlap(struct ranges *ranges, uint64_t start, size_t bytes);
/* Never waits, so it is safe in a signal handler. False while another call is using the set. */
bool ranges_surely_overlap(struct ranges *ranges, uint64_t start, size_t bytes);

#endif
