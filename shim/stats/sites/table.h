/* Where in the program the sampled time went. The sampler books time as a debt of a thread; the
 * thread itself, which alone can look at its stack, names the place when it leaves such a call. */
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

/* Empties `debt` into the table. A NULL place writes it off. */
void site_table_record(const struct place *place, enum activity activity,
                       struct unplaced_time *unplaced);

/* GPU work has followed what was recorded so far, so that lies inside the window. */
void site_table_confirm(void);

/* After the rest of the report is filled. One caller at a time. */
void site_table_fill(struct report *report, double factor);

#endif
