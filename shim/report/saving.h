/* Estimates what staging and added loader workers saved, or would save, against stock.
 * Pure functions: any thread, no lock. */
#ifndef FEEDSHIM_REPORT_SAVING_H
#define FEEDSHIM_REPORT_SAVING_H

#include "report/model.h"

struct saving {
    double idle_ns, copy_ns; /* may be negative */
    double stock_rate, staged_rate;
};

/* All 0 if the run has no such copies, or no stock rate for them. */
struct saving saving_of_copies(const struct report *report, const struct report_period *period,
                               enum direction direction);

/* Within the judged period; 0 if it is too small to claim. */
uint64_t saving_of_workers_ns(const struct report *report);

#endif
