/* The GPUs that the program has given work to. Written by the program's threads and the sampler; no
 * lock. A device whose ordinal is REPORT_DEVICES or more is not measured. */
#ifndef FEEDSHIM_STATS_RECORDS_DEVICES_H
#define FEEDSHIM_STATS_RECORDS_DEVICES_H

#include "common/relaxed.h"
#include "driver/types.h"
#include "report/model.h"

struct device {
    _Alignas(64) _Atomic uint64_t launches;
    _Atomic uint64_t copies;
    _Atomic uint64_t first_launch_ns; /* 0: its window has not opened */
    /* Written by the sampler. */
    _Atomic uint64_t finished_launches; /* `launches` when it last saw no kernel running */
    _Atomic uint64_t last_computing_ns;
    atomic_bool backlog_check_due;

    atomic_bool claimed, described; /* the rest is constant once described */
    uint64_t link_bytes_per_s;
    char name[REPORT_NAME_SIZE];
    char uuid[48];
};

extern struct device devices[REPORT_DEVICES]; /* by ordinal */

static inline unsigned device_bit(const struct device *device)
{
    return 1U << (device - devices);
}

/* The device of `context`, or NULL. Calls the driver, on a thread of the program. */
struct device *device_of_context(CUcontext context);

/* At the device's first launch: starts the window, the span in which its idle time is measured. */
void device_open_window(struct device *device);
/* When the first kernel on any device was launched, or 0. */
uint64_t devices_first_launch_ns(void);

static inline uint64_t device_work(struct device *device)
{
    return relaxed_load(&device->launches) + relaxed_load(&device->copies);
}

static inline bool device_may_be_computing(struct device *device)
{
    return relaxed_load(&device->launches) != relaxed_load(&device->finished_launches);
}

/* On all devices. */
uint64_t devices_launches(void);

/* Whether any device may have run a kernel since then. */
bool devices_computed_since(uint64_t then_ns);

#endif
