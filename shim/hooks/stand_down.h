/* Takes feedshim out of a process that is about to call a driver function, or run a library,
 * which it cannot follow. Runs on that thread, which holds none of feedshim's locks. Other such
 * threads wait in a pthread_once. */
#ifndef FEEDSHIM_HOOKS_STAND_DOWN_H
#define FEEDSHIM_HOOKS_STAND_DOWN_H

/* Gives back device memory, and says why in a warning and in the report. Once it returns, every
 * call goes straight to the driver, and nothing is measured. `culprit` is a function's name, or
 * a library's followed by how it was opened. */
void stand_down(const char *culprit);

#endif
