/* Every driver call of the statistics is made inside the gate, which stats_pause shuts and empties.
 * Nobody waits to enter, and nothing inside waits for a thread that is outside. */
#ifndef FEEDSHIM_STATS_GATE_H
#define FEEDSHIM_STATS_GATE_H

#include <stdbool.h>

#include "stats/relaxed.h"

extern atomic_uint gate_pauses;

bool gate_enter(void);
void gate_leave(void);

static inline bool gate_is_shut(void)
{
    return relaxed_load(&gate_pauses) != 0;
}

/* For good, at exit. Gives up on a thread that stays stuck inside the driver. */
void gate_close(void);
bool gate_is_closed(void);

#endif
