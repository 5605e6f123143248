/* Divides the idle time by what it was spent on, in terms that have a remedy. The five causes only
 * say what the thread was doing. Pure functions: any thread, no lock. */
#ifndef FEEDSHIM_REPORT_PARTS_H
#define FEEDSHIM_REPORT_PARTS_H

#include "report/judgement.h"

/* Fills judgement->parts from the report and the period. */
void parts_find(struct judgement *judgement);

/* The largest of the parts from `first` to `last`. */
enum part parts_largest(const struct judgement *judgement, enum part first, enum part last);

/* The costliest line for the cause, if it accounts for a good share of `idle_ns`; or NULL. */
const char *parts_line_of(const struct report *report, enum cause cause, uint64_t idle_ns);
/* The idle time of one cause at a line, which may be NULL. */
uint64_t parts_idle_at(const struct report *report, enum cause cause, const char *where);

/* The part of `model_load` that lies in the judged period. */
uint64_t parts_load_in_period_ns(const struct judgement *judgement);

#endif
