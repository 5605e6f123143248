/* Names the program's frame in a native call stack. Runs during a snapshot, under LOCK_PUBLISH,
 * which guards its cache; takes the dynamic loader's lock. */
#ifndef FEEDSHIM_STATS_SITES_NATIVE_FRAMES_H
#define FEEDSHIM_STATS_SITES_NATIVE_FRAMES_H

#include "stats/sites/place.h"

/* Once, at start-up: looks for a C++ demangler among the program's libraries. */
void native_frames_start(void);

/* Sets `line` to "symbol+0x1c (file)", or "0x4f2c (file)" for a stripped one, for the innermost
 * frame that belongs neither to feedshim nor to CUDA. If that frame called one of CUDA's libraries,
 * such as cuBLAS, sets `library` too. Opens files. */
void native_frames_name(struct place *place);

#endif
