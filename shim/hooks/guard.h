/* Guards stand in for driver functions whose parameters and effects feedshim does not know. Having
 * one costs nothing, since runtimes look up every function; calling it makes feedshim stand down
 * first. Any thread. LOCK_DRIVER_TABLE covers the making of a guard. Also read by guard_entry.S. */
#ifndef FEEDSHIM_HOOKS_GUARD_H
#define FEEDSHIM_HOOKS_GUARD_H

#define GUARD_COUNT 256
#define GUARD_ENTRY_SIZE 16

#ifndef __ASSEMBLER__
/* The function's guard. If none is left, stands down now and returns the function. */
void *guard_wrap(const char *name, void *function);
#endif

#endif
