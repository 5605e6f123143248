/* Facts about the whole process that forbid a speed-up. Any thread; no lock. */
#ifndef FEEDSHIM_COPY_HAZARDS_FLAGS_H
#define FEEDSHIM_COPY_HAZARDS_FLAGS_H

#include <stdbool.h>

void flags_start(void);

/* Once exit has begun, feedshim adds no driver call. */
bool flags_is_exiting(void);
bool flags_may_stage(void);

void flags_count_green_contexts(int change);
bool flags_has_green_contexts(void);

/* The program has allocated managed memory, which only the driver can tell from pageable. */
void flags_note_managed_memory(void);
bool flags_has_managed_memory(void);

#endif
