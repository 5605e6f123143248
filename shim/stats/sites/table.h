/* The costliest call sites with the idle and busy time of each, the functions under them, and where
 * the feeding thread is now. The program's threads and the sampler record, and the snapshot reads.
 * LOCK_SITES guards it all; native frames are named after it is released. */
#ifndef FEEDSHIM_STATS_SITES_TABLE_H
#define FEEDSHIM_STATS_SITES_TABLE_H

#include "stats/records/threads.h"
#include "stats/sites/place.h"

/* Moves `unplaced` into the table. */
void site_table_record(const struct place *place, enum activity activity,
                       struct unplaced_time *unplaced);

/* GPU work has followed all that was recorded so far, so it lies inside the window and may be
 * reported. */
void site_table_confirm(void);
/* How often that has been called. */
uint64_t site_table_epoch(void);

/* Notes where the feeding thread is; `place` is empty if that is unknown. */
void site_table_set_present(const struct place *place, enum activity activity);

/* After the window and its steady part are filled in; `factor` is timeline_fill's, and
 * `steady_epoch` steady_fill's. One caller at a time. */
void site_table_fill(struct report *report, double factor, uint64_t steady_epoch);

#endif
