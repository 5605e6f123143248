/* Asks the driver what a device is doing right now, by querying its watched streams and event
 * pairs. Runs on the sampler, inside the pause gate, and has no lock of its own. */
#ifndef FEEDSHIM_STATS_SAMPLER_GPU_STATE_H
#define FEEDSHIM_STATS_SAMPLER_GPU_STATE_H

#include "stats/records/devices.h"
#include "stats/records/threads.h"

struct gpu_state {
    /* In rising precedence, where a device has several streams or contexts. */
    enum {
        GPU_IDLE,
        GPU_UNKNOWN, /* the driver did not answer */
        GPU_COPYING,
        GPU_COMPUTING,
    } kind;
    enum activity copy;            /* when copying */
    struct program_thread *copier; /* its thread, if known */
    unsigned streams_with_kernels; /* as far as they have not been seen to finish */
};

/* Leaves no context current. */
struct gpu_state gpu_state_read(const struct device *device, uint64_t now_ns);

#endif
