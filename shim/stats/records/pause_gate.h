/* Every driver call of the statistics is made inside the gate, which a pause shuts. Nobody waits to
 * enter, and nothing inside waits for a thread that is outside. The driver may hold a caller for as
 * long as a kernel runs, and that kernel may be waiting for one on another GPU. So whoever shuts
 * the gate waits only for those inside who could meet what it is about to do. */
#ifndef FEEDSHIM_STATS_RECORDS_PAUSE_GATE_H
#define FEEDSHIM_STATS_RECORDS_PAUSE_GATE_H

#include <stdbool.h>

#include "common/relaxed.h"

struct device;

/* The pauses in force in the low half; in the high half, how many there have been. */
extern _Atomic uint64_t pause_gate_pauses;

static inline bool pause_gate_is_shut(void)
{
    return (uint32_t)relaxed_load(&pause_gate_pauses) != 0;
}

/* For the program's threads, which use only the stream of the call that they are in. */
bool pause_gate_enter(void);
void pause_gate_leave(void);

/* For the sampler, which may use every stream of the device. */
bool pause_gate_sampler_enter(const struct device *device);
void pause_gate_sampler_leave(void);
bool pause_gate_sampler_is_inside(void);

void pause_gate_shut(void);
void pause_gate_reopen(void);
/* While it is shut. A NULL device means any. */
void pause_gate_await_program(void);
void pause_gate_await_sampler(const struct device *device);

/* For good, at exit. Gives up on a thread that stays stuck, and so does every wait from then on. */
void pause_gate_close(void);

#endif
