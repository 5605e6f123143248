/* Device memory is the program's first: feedshim gives back what it holds, and takes nothing that
 * the program was told it could have. */
#ifndef FEEDSHIM_COPY_POOLS_RECLAIM_H
#define FEEDSHIM_COPY_POOLS_RECLAIM_H

#include <stdbool.h>
#include <stddef.h>

/* Frees the memory that feedshim holds on the current device and is not using, without waiting for
 * kernels. Returns the bytes of cached allocations that it had to keep. */
size_t room_give_back_idle(void);
/* The same for staging, if the device is nearly full: not every allocation in the driver has a
 * hook. */
void room_keep_headroom(void);

/* An allocation of the program's failed: frees all device memory, waiting for it if need be. If it
 * returns true, try again and then call room_make_end; none is taken in between. */
bool room_make(void);
void room_make_end(void);

/* The driver may take 2 MiB for a side stream, and never gives them back. So the stream is made
 * before the program is told how much is free, and not after it has found that out by failing. */
void room_before_telling(void);
void room_note_failed_allocation(void);

/* From before feedshim forgets a context until the driver has answered. */
void room_context_ending(void);
void room_context_ended(void);

#endif
