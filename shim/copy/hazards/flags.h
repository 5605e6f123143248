/* Facts about the whole process that forbid a speed-up. Any thread; no lock. */
#ifndef FEEDSHIM_COPY_HAZARDS_FLAGS_H
#define FEEDSHIM_COPY_HAZARDS_FLAGS_H

#include <stdbool.h>

/* False in observe mode, and once exit has begun. */
bool flags_may_stage(void);

/* A green context owns only a part of its GPU. While one exists, nothing is staged. */
void flags_count_green_contexts(int change);
bool flags_has_green_contexts(void);

/* The program has made a whole context wait for an event. A stream that looks idle may then be
 * waiting, and no event can mark the end of that, so nothing is staged from then on. */
void flags_note_context_wait(void);
bool flags_has_context_wait(void);

#endif
