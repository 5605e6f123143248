/* Says why the host keeps the GPU waiting, where the measurements show it: what limits a
 * DataLoader, or a wait for other ranks. Pure functions: any thread, no lock. */
#ifndef FEEDSHIM_REPORT_DIAGNOSIS_H
#define FEEDSHIM_REPORT_DIAGNOSIS_H

#include "report/judgement.h"

void diagnosis_make(const struct report *report, struct diagnosis *diagnosis);

/* Whether a loader's workers set the pace, so that time saved elsewhere is spent waiting for them.
 */
bool diagnosis_workers_set_the_pace(const struct report *report);

#endif
