/* Turns a copy of the table of sites into the report's lists. Runs during a snapshot, under
 * LOCK_PUBLISH; no state of its own. */
#ifndef FEEDSHIM_STATS_SITES_SUMMARY_H
#define FEEDSHIM_STATS_SITES_SUMMARY_H

#include "stats/sites/place.h"
#include "stats/sites/tally.h"

#define SITES_MAX 128
#define FUNCTIONS_MAX 256

struct finding {
    struct place place;
    enum cause cause;
    struct amounts whole, steady;
};

struct findings {
    size_t site_count, function_count;
    struct finding sites[SITES_MAX], functions[FUNCTIONS_MAX], tasks[TASK_COUNT], present;
    bool has_present;
};

/* Fills in the sites, the host's functions and tasks, and where the feeding thread is. Uses `found`
 * up. */
void summary_fill(struct report *report, struct findings *found);

#endif
