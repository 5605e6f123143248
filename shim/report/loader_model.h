/* A loop over a DataLoader as a pipeline: workers supply batches side by side, and the loop takes
 * them no faster than its own work and the GPU allow. The slower of the two sets the step.
 * Pure functions: any thread, no lock. */
#ifndef FEEDSHIM_REPORT_LOADER_MODEL_H
#define FEEDSHIM_REPORT_LOADER_MODEL_H

#include "common/loader_workers.h"
#include "report/model.h"

struct loader_model {
    const struct report_loader *loader;
    struct report_loader_totals totals; /* of the judged period */
    uint64_t workers;                   /* that ran */
    uint64_t delivering;                /* of those, that fetch: a stream may have fewer shards */
    uint64_t cores;                     /* the process's, or fewer where other programs take them */
    uint64_t helper_cores;              /* that the fetches' other threads keep busy */
    uint64_t pinners;                   /* threads that pin a batch together */
    uint64_t edge_ns;                   /* the waits at the start and the end of epochs */
    double threads;                     /* the cores that one fetch keeps busy, and at least 1 */
    bool is_crowded;                    /* fetches often wait for a core */
    /* For one batch, in nanoseconds. */
    double cpu_ns;     /* of its fetch on all threads, with the other cores idle */
    double blocked_ns; /* of its fetch, waiting for anything but a core */
    double fetch_ns;   /* from its fetch's start to the end, with the other cores idle */
    double host_ns;    /* the loop's own work on it */
    double gpu_ns;     /* the GPU's work on it, with the copies */
    double pinning_ns; /* from the start of its pinning to the end */
    double floor_ns;   /* the step, if batches were always ready */
};

struct loader_model loader_model_of(const struct report *report,
                                    const struct report_loader *loader);

/* Whether a fetch is mostly a wait. More workers then help only if what it waits for has room. */
bool loader_mostly_waits(const struct loader_model *model);
/* What a fetch and its pinning would take in the loop, which has no new workers' slow first ones.
 */
double loader_own_fetch_ns(const struct loader_model *model);
/* The time between batches that so many workers on so many cores can keep up. */
double loader_supply_ns(const struct loader_model *model, uint64_t workers, uint64_t cores);
/* The fewest workers that keep up with the loop or, if none do, the most that still help. */
uint64_t loader_workers_wanted(const struct loader_model *model, uint64_t cores);
/* How long the loop would have taken with them. */
uint64_t loader_loop_ns(const struct loader_model *model, uint64_t workers, uint64_t cores);

#endif
