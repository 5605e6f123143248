/* Chooses what the user should change. Each rule makes an offer, and those with the most to gain
 * are kept. Pure functions: any thread, no lock. */
#ifndef FEEDSHIM_REPORT_ADVICE_H
#define FEEDSHIM_REPORT_ADVICE_H

#include "report/verdict.h"

/* Adds to judgement->advice. Reads judgement->effect, so call saving_estimate first. */
void advice_choose(const struct report *report, struct judgement *judgement);

#endif
