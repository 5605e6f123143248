/* Estimates what staging and added loader workers saved, or would save, against stock.
 * Pure functions: any thread, no lock. */
#ifndef FEEDSHIM_REPORT_SAVING_H
#define FEEDSHIM_REPORT_SAVING_H

#include "report/verdict.h"

/* Fills judgement->effect. Reads the verdict and the diagnosis. */
void saving_estimate(const struct report *report, struct judgement *judgement);

/* The idle time that staging took, or would take, off this period of the report. */
uint64_t saving_on_copies_ns(const struct report *report, const struct report_period *period);

/* The share of these pageable copies' time that staging them with `workers` should remove. */
double saving_staging_gain(const struct report *report, enum direction direction,
                           const struct report_copies *copies, uint64_t workers);

#endif
