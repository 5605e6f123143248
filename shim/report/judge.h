/* Turns a report into a judgement: the verdict, the diagnosis, the advice and the saving.
 * Pure functions: any thread, no lock. */
#ifndef FEEDSHIM_REPORT_JUDGE_H
#define FEEDSHIM_REPORT_JUDGE_H

#include "report/judgement.h"

extern const char *const verdict_keys[VERDICT_COUNT];
extern const char *const limit_keys[LIMIT_COUNT];

enum verdict verdict_of(const struct report *report);
/* What to say in place of an empty list of advice. */
const char *verdict_without_advice(enum verdict verdict);

/* The judgement points into `report`, which must outlive it. */
void judge_report(const struct report *report, struct judgement *judgement);

#endif
