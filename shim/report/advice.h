/* Chooses what the user should change. A rule speaks only where the report shows both the problem
 * and what its remedy would gain. Pure functions: any thread, no lock. */
#ifndef FEEDSHIM_REPORT_ADVICE_H
#define FEEDSHIM_REPORT_ADVICE_H

#include "report/judgement.h"

/* Adds to judgement->advice. Reads the judgement's period and diagnosis. */
void advice_choose(const struct report *report, struct judgement *judgement);

#endif
