/* The usual remedy for each part of the idle time, with the most that it can gain. Pure functions:
 * any thread, no lock. */
#ifndef FEEDSHIM_REPORT_ADVICE_PARTS_H
#define FEEDSHIM_REPORT_ADVICE_PARTS_H

#include "report/advice.h"

/* For all but the DataLoaders' part. */
void advise_on_parts(const struct adviser *adviser);
void advise_on_other_ranks(const struct adviser *adviser);

/* For a load of so many bytes, of whose time `copy_ns` went into the uploads. */
struct sentence advice_load_figures(uint64_t bytes, uint64_t time_ns, uint64_t copy_ns);
const char *advice_load_remedy(const struct report *report, uint64_t time_ns, uint64_t copy_ns);

#endif
