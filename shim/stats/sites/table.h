/* The costliest call sites, with the idle and busy time of each. The program's threads record, the
 * sampler confirms and the snapshot reads. LOCK_SITES guards the table; native frames are named
 * after it is released. */
#ifndef FEEDSHIM_STATS_SITES_TABLE_H
#define FEEDSHIM_STATS_SITES_TABLE_H

#include "stats/records/threads.h"

#define SITE_FRAMES 14

/* A Python line, or else a native stack. */
struct place {
    report_WHERE line;
    report_NAME library;
    void *frames[SITE_FRAMES];
};

/* Moves `unplaced` into the table. With a NULL place, the time is discarded. */
void site_table_record(const struct place *place, enum activity activity,
                       struct unplaced_time *unplaced);

/* GPU work has followed all that was recorded so far, so it lies inside the window and may be
 * reported. */
void site_table_confirm(void);

/* After the rest of the report is filled; `factor` is timeline_fill's. One caller at a time. */
void site_table_fill(struct report *report, double factor);

#endif
