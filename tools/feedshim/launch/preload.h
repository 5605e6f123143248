/* Finding libfeedshim.so and getting the loader to take it. Failures are reported on stderr. */
#ifndef FEEDSHIM_LAUNCH_PRELOAD_H
#define FEEDSHIM_LAUNCH_PRELOAD_H

#include <stdbool.h>

/* An absolute name for the library that LD_PRELOAD can hold, for the caller to free; or NULL. */
char *preload_path(void);

/* Puts the library last in this process's LD_PRELOAD, in place of any other copy of it. */
bool preload_add(void);

/* Takes every copy of the library out of this process's LD_PRELOAD. */
bool preload_remove(void);

#endif
