/* Keeps the statistics' stream queries and events apart from graph captures and from the
 * destruction of streams and contexts. The program's threads and the sampler make those driver
 * calls only inside the gate, which a pause shuts. Entering never waits: it fails, and the
 * measurement is skipped.
 *
 * The driver may block a thread that is inside for as long as a kernel runs, and that kernel may be
 * waiting for one on another GPU. So whoever shuts the gate waits only for the threads that could
 * conflict with its next call. Being inside counts as holding LOCK_PAUSE_GATE. */
#ifndef FEEDSHIM_STATS_RECORDS_PAUSE_GATE_H
#define FEEDSHIM_STATS_RECORDS_PAUSE_GATE_H

#include <stdbool.h>

#include "common/relaxed.h"

struct device;

/* How many pauses are in force. */
extern atomic_uint pause_gate_pauses;

static inline bool pause_gate_is_shut(void)
{
    return relaxed_load(&pause_gate_pauses) != 0;
}

/* For the program's threads, which use only the stream of the call that they are in. */
bool pause_gate_enter(void);
void pause_gate_leave(void);

/* For the sampler, which may use every stream of the device. */
bool pause_gate_sampler_enter(const struct device *device);
void pause_gate_sampler_leave(void);
bool pause_gate_sampler_is_inside(void);

void pause_gate_shut(void);
/* Never waits: false, and the gate as it was, if it is shut or a thread of the program is inside.
 */
bool pause_gate_shut_if_empty(void);
void pause_gate_reopen(void);
/* While it is shut, these wait for the program's other threads to leave, or for the sampler to
 * leave `device` (NULL: any). */
void pause_gate_await_program(void);
void pause_gate_await_sampler(const struct device *device);

/* At exit: marks that exit has begun, shuts the gate for good and waits for all inside. A second
 * after exit began, this and every other wait gives up on a thread that is stuck. */
void pause_gate_close(void);

#endif
