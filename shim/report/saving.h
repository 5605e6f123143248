/* Estimates what staging and added loader workers saved, or would save, against stock.
 * Pure functions: any thread, no lock. */
#ifndef FEEDSHIM_REPORT_SAVING_H
#define FEEDSHIM_REPORT_SAVING_H

#include "report/judgement.h"

/* Fills judgement->effect. Reads the verdict and the diagnosis. */
void saving_estimate(const struct report *report, struct judgement *judgement);

#endif
