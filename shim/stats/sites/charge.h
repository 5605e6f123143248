#ifndef FEEDSHIM_STATS_SITES_CHARGE_H
#define FEEDSHIM_STATS_SITES_CHARGE_H

#include "stats/records/threads.h"

void charge_start(bool has_interpreter);

/* For the sampler: time in a hooked call, or under a copy that `feeder` (may be NULL) queued. */
void charge_thread(struct program_thread *thread, enum activity call, uint64_t idle_ns,
                   uint64_t busy_ns);
/* Likewise, idle time outside the hooked calls. `main_feeder` is the main thread, if it feeds. */
void charge_host(struct program_thread *thread, struct program_thread *main_thread,
                 enum activity activity, uint64_t idle_ns);

void charge_place_due(struct program_thread *self, enum activity call);

/* At the end of a hooked call; ACTIVITY_NONE for a launch. */
static inline void charge_at_call_end(struct program_thread *self, enum activity call)
{
    unsigned due = 1U << call | 1U << ACTIVITY_HOST_WAITING | 1U << ACTIVITY_HOST_RUNNING;
    if (relaxed_load(&self->due_activities) & due)
        charge_place_due(self, call);
}

#endif
