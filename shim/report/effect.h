/* Says what feedshim did in this run, in counts and times that it measured, or why it did nothing.
 * Pure functions: any thread, no lock. */
#ifndef FEEDSHIM_REPORT_EFFECT_H
#define FEEDSHIM_REPORT_EFFECT_H

#include "report/judgement.h"

/* Fills judgement->effect, for a report that need not be the judged one. Reads the verdict. */
void effect_describe(const struct report *report, struct judgement *judgement);

#endif
