/* Says why the host keeps the GPU waiting, where the measurements show it: what limits a
 * DataLoader, or a wait for other ranks. Pure functions: any thread, no lock. */
#ifndef FEEDSHIM_REPORT_DIAGNOSIS_H
#define FEEDSHIM_REPORT_DIAGNOSIS_H

#include "report/judgement.h"
#include "report/loader_model.h"

/* Fills judgement->diagnosis. Reads the parts. */
void diagnosis_make(struct judgement *judgement);

/* For a loader that has given batches. */
enum limit diagnosis_limit_of(const struct loader_model *model);

/* Whether a loader's workers or another rank set the pace, so that time saved elsewhere would be
 * spent waiting for them. */
bool diagnosis_others_set_the_pace(const struct judgement *judgement);

#endif
