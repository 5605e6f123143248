/* Turns a report into a judgement: the verdict, the diagnosis, the advice and the saving.
 * Pure functions: any thread, no lock. */
#ifndef FEEDSHIM_REPORT_JUDGE_H
#define FEEDSHIM_REPORT_JUDGE_H

#include "report/judgement.h"

/* The judgement points into `report`, which must outlive it. */
void judge_report(const struct report *report, struct judgement *judgement);

#endif
