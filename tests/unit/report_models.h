/* Reports as the statistics would fill them, for the suites that judge and render them. */
#ifndef FEEDSHIM_TESTS_UNIT_REPORT_MODELS_H
#define FEEDSHIM_TESTS_UNIT_REPORT_MODELS_H

#include "common/numbers.h"
#include "report/model.h"

#define MS(count) ((uint64_t)(count)*1000000)

/* A finished run with default options, 8 workers and a GPU that never idles. Static storage. */
struct report *model_run(enum mode mode, uint64_t window_ms);
/* Idle time spread evenly over the run; `where` may be NULL. */
void model_idle(struct report *report, enum cause cause, uint64_t idle_ms, const char *where);
void model_site(struct report *report, enum cause cause, uint64_t idle_ms, const char *where);
/* Copies of `size` bytes, which took `transfer_ms` in all. */
struct report_copies *model_copies(struct report *report, enum direction direction,
                                   enum pass_reason reason, uint64_t count, uint64_t size,
                                   uint64_t transfer_ms);
/* The GPU waited for all of these copies' transfer time. */
void model_expose(struct report *report, struct report_copies *copies, enum cause cause,
                  const char *where);

#endif
