/* The run's steady state. The sampler keeps the totals of a fixed number of moments, thinned as the
 * run grows; a snapshot subtracts those at the end of warm-up from its own. LOCK_STEADY guards
 * them. */
#ifndef FEEDSHIM_STATS_SAMPLER_STEADY_H
#define FEEDSHIM_STATS_SAMPLER_STEADY_H

#include "report/model.h"

/* For the sampler, after a sample in which a GPU had work. */
void steady_note_work(uint64_t now_ns);

/* Fills in `steady`, the report's and each loader's. The totals must be filled in already.
 * Returns the site table's epoch at the end of warm-up. */
uint64_t steady_fill(struct report *report);

#endif
