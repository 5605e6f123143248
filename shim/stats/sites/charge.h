/* Takes sampled time to its call site. The sampler charges time to a thread's slot as unplaced, and
 * once enough has built up it is due. Time in a hooked call is then placed by the thread itself, at
 * the end of its next such call, since the driver often answers the sampler only when the call is
 * over. Time outside those calls is placed by the sampler, where it can see the thread's stack: in
 * Python, or asleep in a library. Otherwise it goes to the thread's next call.
 *
 * Runs on the sampler and on the program's threads, and has no lock of its own. */
#ifndef FEEDSHIM_STATS_SITES_CHARGE_H
#define FEEDSHIM_STATS_SITES_CHARGE_H

#include "stats/records/threads.h"

/* Once. Enters the dynamic loader. Nothing is charged before it. */
void charge_start(bool has_interpreter);

/* For the sampler, outside the pause gate: `thread` (may be NULL) spent this time in `activity`, or
 * queued the copy that took it. */
void charge_thread(struct program_thread *thread, enum activity activity, uint64_t idle_ns,
                   uint64_t busy_ns);

/* Likewise: notes where the feeding thread (may be NULL) is now, for the next report. */
void charge_note_present(struct program_thread *thread, enum activity activity);

/* The slow path of charge_at_call_end. */
void charge_place_due(struct program_thread *self, enum activity call);

/* At the end of a hooked call; ACTIVITY_NONE for a launch. */
static inline void charge_at_call_end(struct program_thread *self, enum activity call)
{
    unsigned due = 1U << call | 1U << ACTIVITY_HOST_WAITING | 1U << ACTIVITY_HOST_RUNNING;
    if (relaxed_load(&self->due_activities) & due)
        charge_place_due(self, call);
}

#endif
