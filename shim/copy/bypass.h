/* The short way to the driver, for copies that staging is known not to speed up. After a pause,
 * asking the driver about a copy's pointers takes 3% of a 1 MiB copy. */
#ifndef FEEDSHIM_COPY_BYPASS_H
#define FEEDSHIM_COPY_BYPASS_H

#include "copy/request.h"

/* Once, after the workers are counted. */
void bypass_start(void);

/* The governor has left a copy to the driver. Until then it is not asked. */
void bypass_note_no_gain(void);
/* Only the driver can tell this memory from pageable, so from now on it is always asked. */
void bypass_note_managed_memory(void);

bool bypass_never_pays(enum direction direction);
/* For a regular copy. True: it goes to the driver, for PASS_NO_GAIN. */
bool bypass_applies(const struct transfer *transfer);

#endif
