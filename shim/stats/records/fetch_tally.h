/* Adds up a loader's fetches, and notes how unevenly they are spread: over the workers, and over
 * time. No state of its own: used under LOCK_LOADERS. */
#ifndef FEEDSHIM_STATS_RECORDS_FETCH_TALLY_H
#define FEEDSHIM_STATS_RECORDS_FETCH_TALLY_H

#include "report/model.h"
#include "stats/records/fetch_timer.h"

#define FETCH_TALLY_WORKERS 256

/* The fetches that ran while a loader had so many workers. */
struct fetches_at {
    uint64_t workers, count;
    uint64_t busy_ns; /* in which at least one of them ran */
    uint64_t skipped; /* since they began with fewer workers */
};

/* Zeroed at first. */
struct fetch_tally {
    double usual_ns;               /* follows the median */
    struct fetches_at first, most; /* at the first count of workers, and at the highest */
    uint64_t latest_ns;            /* when a fetch was last added */
    uint64_t by_worker[FETCH_TALLY_WORKERS];
};

/* `worker` is 0 for the loop's own fetch. */
void fetch_tally_add(struct fetch_tally *tally, struct report_loader *totals, unsigned worker,
                     const struct fetch_cost *cost);

#endif
