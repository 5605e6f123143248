/* Device memory is the program's first: feedshim gives back what it holds, and takes nothing that
 * the program was told it could have. Runs on the program's threads, in the hooks that allocate or
 * ask for free memory; no lock of its own. */
#ifndef FEEDSHIM_COPY_POOLS_RECLAIM_H
#define FEEDSHIM_COPY_POOLS_RECLAIM_H

#include <stdbool.h>
#include <stddef.h>

/* Frees the memory that feedshim holds on the current device and is not using, without waiting for
 * kernels. Returns the bytes of cached allocations that it had to keep. */
size_t reclaim_idle(void);
/* The same for the device pools only, if the device is nearly full: not every allocation in the
 * driver has a hook. */
void reclaim_headroom(void);

/* The program's allocation of `bytes` failed: frees all device memory, and waits for
 * what is in use if that could make it fit. If this returns true, try again and then call
 * reclaim_all_end; none is taken in between. */
bool reclaim_for(size_t bytes);
/* The same for an unknown size. */
bool reclaim_all(void);
void reclaim_all_end(void);
/* The program makes a stream-ordered allocation. */
void reclaim_note_memory_pool_use(void);

/* The driver may take 2 MiB for a side stream, and never gives them back. So the stream is made
 * before cuMemGetInfo tells the program how much is free; and none is made after an allocation has
 * failed, from which the program may have inferred as much, until it asks again. */
void reclaim_before_memory_query(void);
void reclaim_note_failed_allocation(void);

/* Whether the options and the process's state let uploads use a device pool. */
bool reclaim_may_overlap(void);

/* Around a use of a context that the program has not asked for, and that could recreate its state
 * just dropped. Never waits: false, with nothing to release, while any context is ending. */
bool reclaim_keep_contexts(void);
void reclaim_release_contexts(void);
/* From before feedshim forgets a context until the driver has answered. */
void reclaim_context_ending(void);
void reclaim_context_ended(void);

#endif
