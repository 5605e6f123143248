/* The findings on single DataLoaders, beside the diagnosis: what feedshim did with one or why it
 * did not, and its workers' memory. Pure functions: any thread, no lock. */
#ifndef FEEDSHIM_REPORT_SUMMARY_LOADERS_H
#define FEEDSHIM_REPORT_SUMMARY_LOADERS_H

#include "report/summary.h"

/* `full` adds each loader's counts, also for one that ran as written. */
void summary_of_loaders(const struct report *report, bool full, struct summary_sink sink);

#endif
