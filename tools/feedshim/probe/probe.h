/* The part of `feedshim doctor` that uses CUDA. It runs in a process of its own, with or without
 * the library preloaded, so that it meets the hooks as a program does and a broken driver cannot
 * take the doctor down. */
#ifndef FEEDSHIM_PROBE_PROBE_H
#define FEEDSHIM_PROBE_PROBE_H

#include <stdbool.h>
#include <stddef.h>

#include "report/kinds.h"

#define PROBE_ARGUMENT "--internal-probe"

enum {
    PROBE_GPUS = 16,
    PROBE_WARM_UPS = 8, /* the library makes its pool and times itself in its first copies */
    PROBE_REPEATS = 7,
};

enum probe_stage {
    PROBE_NO_DRIVER,
    PROBE_DRIVER_LOADED,
    PROBE_GPUS_LISTED,
    PROBE_MEASURED,
};

struct probe_gpu {
    char name[128];
    char bus_id[32];
    size_t bytes;
};

/* Shared between the doctor and its probe. */
struct probe {
    /* The question. */
    int device;
    size_t bytes;
    bool with_pinned;
    /* The answer, as far as the probe got. */
    enum probe_stage stage;
    char error[256];
    bool fake_driver;
    int driver_version;
    int gpu_count;
    struct probe_gpu gpus[PROBE_GPUS];
    double pageable_rate[DIRECTION_COUNT]; /* bytes a second */
    double pinned_rate[DIRECTION_COUNT];
};

/* The doctor's side: starts a probe in the current environment and waits for its answer. */
void probe_ask(struct probe *probe);

/* The probe's side, when started with PROBE_ARGUMENT. Returns an exit status. */
int probe_main(void);

/* Fills in the answer in this process. Frees nothing: the process is about to end. */
void probe_measure(struct probe *probe);

#endif
