/* Estimates what staging saved, or would save, against the driver's own pageable path.
 * Pure functions: any thread, no lock. */
#ifndef FEEDSHIM_REPORT_SAVING_H
#define FEEDSHIM_REPORT_SAVING_H

#include "report/verdict.h"

/* Fills judgement->effect. Reads judgement->verdict. */
void saving_estimate(const struct report *report, struct judgement *judgement);

/* The share of these pageable copies' time that staging them with `workers` should remove. */
double saving_staging_gain(const struct report *report, enum direction direction,
                           const struct report_copies *copies, uint64_t workers);

#endif
