/* What the threads that feed a device (those that have lately launched on it) are doing right now.
 * Runs on the sampler, with no lock. */
#ifndef FEEDSHIM_STATS_SAMPLER_HOST_STATE_H
#define FEEDSHIM_STATS_SAMPLER_HOST_STATE_H

#include "stats/records/devices.h"
#include "stats/records/threads.h"

struct host_state {
    enum activity activity;        /* ACTIVITY_NONE: outside the hooked calls */
    struct program_thread *thread; /* NULL if none is left */
    uint64_t call_start_ns, call_own_ns;
};

/* Calls that copy for a device, unless the copy is small. */
struct copying {
    uint64_t total_ns;        /* so far, in all of them */
    struct host_state latest; /* if there has been one */
};

/* Once a sample, before the rest: notes which threads have been launching. */
void host_state_refresh(uint64_t now_ns);

/* The hooked call most likely to keep `device` waiting. */
struct host_state host_state_call(const struct device *device);

/* Outside the hooked calls: running if any thread that feeds the device is, else waiting. Waits for
 * a read of /proc, so must not be called inside the pause gate. */
struct host_state host_state_outside_calls(const struct device *device);

struct copying host_state_copying(const struct device *device, uint64_t now_ns);

#endif
