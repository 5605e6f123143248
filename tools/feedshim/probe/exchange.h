/* What `feedshim doctor` asks its probe process, and the answer. Both see one struct probe in
 * a shared memory file; the doctor reads it only after the probe has exited, so there is no lock.
 */
#ifndef FEEDSHIM_PROBE_EXCHANGE_H
#define FEEDSHIM_PROBE_EXCHANGE_H

#include <stdbool.h>
#include <stddef.h>

#include "report/kinds.h"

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

#endif
