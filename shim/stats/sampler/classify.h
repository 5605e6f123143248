/* Decides what each sample means: splits the time since the last one into busy, idle and unmeasured
 * stretches, finds the cause of idle ones, and adds them to the device's timeline and to the call
 * sites. Runs on the sampler. LOCK_CLASSIFY guards the timelines against a snapshot. */
#ifndef FEEDSHIM_STATS_SAMPLER_CLASSIFY_H
#define FEEDSHIM_STATS_SAMPLER_CLASSIFY_H

#include "stats/sampler/gpu_state.h"
#include "stats/sampler/host_state.h"

/* One device at one moment. */
struct sample {
    uint64_t asked_ns, answered_ns;
    uint64_t launches, work; /* the device's counts, when asked */
    struct host_state host;  /* when asked */
    struct gpu_state gpu;    /* when answered */
    struct copying copying;  /* likewise */
    bool launched_meanwhile;
};

/* For the sampler, outside the pause gate, with one sample for each of REPORT_DEVICES. Returns
 * whether any device has had work since the last call. */
bool classify_samples(const struct sample *samples);

/* For the sampler: whether launches have been microseconds apart for some time. */
bool classify_launches_are_rapid(void);

/* For the sampler: fills in the window up to the last work that it has classified. */
void classify_fill_window(struct report *report);

/* Fills in the window, the devices and the quiet time. Returns timeline_fill's factor. One caller
 * at a time. */
double classify_fill(struct report *report);

#endif
