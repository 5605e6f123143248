/* One device's classified time, in a fixed amount of memory: totals by cause, time bins and the
 * longest idle gaps. No state of its own: the sampler adds and the snapshot reads, both under
 * LOCK_CLASSIFY. */
#ifndef FEEDSHIM_STATS_SAMPLER_TIMELINE_H
#define FEEDSHIM_STATS_SAMPLER_TIMELINE_H

#include "stats/records/activity.h"

/* A stretch of one device's time. Stretches come in order, without holes. */
struct stretch {
    uint64_t start_ns, end_ns; /* from the process's first launch */
    enum {
        STRETCH_BUSY,
        STRETCH_IDLE,
        STRETCH_UNMEASURED,
    } kind;
    enum activity cause;    /* when idle */
    uint64_t after_sync_ns; /* the idle part that an earlier synchronisation caused */
    bool had_launch;        /* ends a gap */
    bool had_work;          /* moves the window's end up to here */
    bool is_sample;         /* false for the further parts of a sample that was split */
};

struct timeline_totals {
    uint64_t start_ns, end_ns; /* the window; empty while end_ns is 0 */
    uint64_t samples, unmeasured_ns, after_sync_ns;
    uint64_t idle_ns[ACTIVITY_COUNT];
    struct report_timeline timeline;
    struct report_gap gaps[REPORT_GAPS]; /* the longest first; unused ones have no length */
    uint64_t open_gap_start_ns;
    uint64_t open_gap_ns[CAUSE_COUNT];
};

/* Zeroed at first. Time after the last work counts only if more work follows. */
struct timeline {
    struct timeline_totals all, at_last_work;
    bool is_trailing;
};

/* Returns the gap that this stretch ended; it has no length if none did. */
struct report_gap timeline_add(struct timeline *timeline, const struct stretch *stretch);

/* The totals up to the device's last work. `work_followed`: it has had work since the last
 * stretch. */
const struct timeline_totals *timeline_window(const struct timeline *timeline, bool work_followed);

/* Fills in the window and all that is measured within it, but for the sites and the devices'
 * names. `windows` has REPORT_DEVICES entries. Returns the factor that turns a sum over the devices
 * into their mean. */
double timeline_fill(struct report *report, const struct timeline_totals *const *windows);

#endif
