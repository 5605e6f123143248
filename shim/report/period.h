/* The part of a run that the verdict, the step and the advice are about: what follows warm-up or,
 * in a report that does not say, the whole window. Pure functions: any thread, no lock. */
#ifndef FEEDSHIM_REPORT_PERIOD_H
#define FEEDSHIM_REPORT_PERIOD_H

#include "report/model.h"

/* The report's own totals, in the form of a period. */
struct report_period report_whole(const struct report *report);
struct report_loader_totals report_loader_whole(const struct report_loader *loader);
/* The samples that took its commonest shortcut. */
uint64_t report_shortcut_samples(const struct report_loader *loader);

bool report_has_steady(const struct report *report);
struct report_period report_judged(const struct report *report);
struct report_loader_totals report_loader_judged(const struct report *report,
                                                 const struct report_loader *loader);
/* The loader whose loop took longest, and whose batches are therefore the steps; or NULL. */
const struct report_loader *report_step_loader(const struct report *report);

/* The idle time of a site, a function or a task within the judged period. */
uint64_t report_site_idle_ns(const struct report *report, const struct report_site *site);
uint64_t report_site_own_ns(const struct report *report, const struct report_site *site);
uint64_t report_function_idle_ns(const struct report *report,
                                 const struct report_host_function *function);
uint64_t report_task_idle_ns(const struct report *report, enum host_task task);
/* The site with the most such time for `cause`, or NULL. */
const struct report_site *report_top_site(const struct report *report, enum cause cause);

/* Takes the counts and times of `earlier` off `later`. None goes below zero. */
void period_subtract(struct report_period *later, const struct report_period *earlier);
void period_subtract_loader(struct report_loader_totals *later,
                            const struct report_loader_totals *earlier);

uint64_t period_idle_ns(const struct report_period *period);
/* The sampled time in which the GPU computed. */
uint64_t period_busy_ns(const struct report_period *period);
double period_idle_share(const struct report_period *period);
/* The copies in one direction, of all classes. */
struct report_copies period_copies(const struct report_period *period, enum direction direction);
/* Idle time in uploads and downloads. */
uint64_t period_copy_idle_ns(const struct report_period *period);
/* Idle time with the host waiting or running. */
uint64_t period_host_idle_ns(const struct report_period *period);

#endif
