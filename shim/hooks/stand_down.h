/* Takes feedshim out of a process that is about to call a driver function which it cannot follow.
 * Runs on that thread, which holds no lock. Other such threads wait in a pthread_once. */
#ifndef FEEDSHIM_HOOKS_STAND_DOWN_H
#define FEEDSHIM_HOOKS_STAND_DOWN_H

/* Gives back device memory, and says why in a warning and in the report. Once it returns, every
 * call goes straight to the driver, and nothing is measured. */
void stand_down(const char *function);

#endif
