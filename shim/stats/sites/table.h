/* Where in the program the sampled time went. The sampler books time as a debt of a thread; the
 * thread itself, which alone can look at its stack, names the place when it leaves such a call. */
#ifndef FEEDSHIM_STATS_SITES_TABLE_H
#define FEEDSHIM_STATS_SITES_TABLE_H

#include "stats/records/threads.h"

#define SITE_FRAMES 14

/* A Python line, or else a native stack. */
struct place {
    report_WHERE line;
    report_NAME library;
    void *frames[SITE_FRAMES];
};

void sites_start(bool has_interpreter);

/* For the sampler: time in a hooked call, or under a copy that `feeder` (may be NULL) queued. */
void sites_charge(struct feeder *feeder, enum activity call, uint64_t idle_ns, uint64_t busy_ns);
/* Likewise, idle time outside the hooked calls. `main_feeder` is the main thread, if it feeds. */
void sites_charge_host(struct feeder *feeder, struct feeder *main_feeder, enum activity activity,
                       uint64_t idle_ns);

void sites_settle_debts(struct feeder *self, enum activity call);

/* At the end of a hooked call; ACTIVITY_NONE for a launch. */
static inline void sites_settle(struct feeder *self, enum activity call)
{
    unsigned due = 1U << call | 1U << ACTIVITY_HOST_WAITING | 1U << ACTIVITY_HOST_RUNNING;
    if (relaxed_load(&self->owing) & due)
        sites_settle_debts(self, call);
}

/* Empties `debt` into the table. A NULL place writes it off. */
void sites_record(const struct place *place, enum activity activity, struct debt *debt);

/* GPU work has followed what was recorded so far, so that lies inside the window. */
void sites_confirm(void);

/* After the rest of the report is filled. One caller at a time. */
void sites_fill(struct report *report, double factor);

#endif
