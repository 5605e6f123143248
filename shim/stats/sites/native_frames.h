/* Names the program's frame in a native call stack. Runs during a snapshot, under LOCK_PUBLISH,
 * which guards its cache; takes the dynamic loader's lock. */
#ifndef FEEDSHIM_STATS_SITES_NATIVE_FRAMES_H
#define FEEDSHIM_STATS_SITES_NATIVE_FRAMES_H

#include "report/model.h"

/* Writes "symbol+0x1c (file)", or "0x4f2c (file)" for a stripped one, for the innermost frame that
 * belongs neither to feedshim nor to CUDA. Opens files; one caller at a time. */
bool native_frames_name_caller(void *const *frames, size_t count, report_WHERE where);

#endif
