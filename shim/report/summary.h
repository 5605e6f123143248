/* The findings between the headline and the advice, as labelled sentences. The text report and the
 * page show the same ones. Pure functions: any thread, no lock. */
#ifndef FEEDSHIM_REPORT_SUMMARY_H
#define FEEDSHIM_REPORT_SUMMARY_H

#include "report/steps.h"

/* Takes one finding. An empty label continues the one before. `text` may hold any bytes. */
struct summary_sink {
    void (*put)(void *target, const char *label, const char *text);
    void *target;
};

/* That the GPU has had no work for long, and where the host is; that feedshim stood down.
 * `quietest` is the report itself or, of a job, one process's. */
void summary_of_alarms(const struct report *report, const struct report *quietest,
                       struct summary_sink sink);
struct sentence summary_step_times(const struct mean_step *step);
/* For each loop, the time of a step and what it is made of. */
void summary_of_steps(const struct judgement *judgement, bool full, struct summary_sink sink);
/* That the run mostly loads a model, outside the period that is judged. */
void summary_of_load(const struct judgement *judgement, struct summary_sink sink);
/* The diagnosis, and the functions that the idle time was spent in. */
void summary_of_host(const struct judgement *judgement, bool full, struct summary_sink sink);
/* Which part of the run was judged. */
void summary_of_period(const struct judgement *judgement, struct summary_sink sink);

#endif
