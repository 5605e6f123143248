/* Takes sampled time to its call site. Only a thread itself can look at its stack, so the sampler
 * charges time to the thread's slot as unplaced. Once enough has built up it is due, and the thread
 * places it at the end of its next such call: by a backtrace, or in Python through a pending call.
 *
 * Runs on the sampler and on the program's threads, and has no lock of its own. */
#ifndef FEEDSHIM_STATS_SITES_CHARGE_H
#define FEEDSHIM_STATS_SITES_CHARGE_H

#include "stats/records/threads.h"

/* Once. Enters the dynamic loader. Nothing is charged before it. */
void charge_start(bool has_interpreter);

/* For the sampler: time in a hooked call, or under a copy that `thread` (may be NULL) queued. In
 * Python only the main thread is charged, since no other runs pending calls. */
void charge_thread(struct program_thread *thread, enum activity call, uint64_t idle_ns,
                   uint64_t busy_ns);
/* Likewise, idle time outside the hooked calls. `main_thread` is NULL unless it feeds the
 * device. */
void charge_host(struct program_thread *thread, struct program_thread *main_thread,
                 enum activity activity, uint64_t idle_ns);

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
