/* The advice that changes how many workers a DataLoader has, or keeps busy. Each rule returns what
 * advice_offer does. Pure functions: any thread, no lock. */
#ifndef FEEDSHIM_REPORT_ADVICE_WORKERS_H
#define FEEDSHIM_REPORT_ADVICE_WORKERS_H

#include "report/advice.h"
#include "report/loader_model.h"

uint64_t advise_workers(const struct adviser *adviser, const struct loader_model *model);
uint64_t advise_cores(const struct adviser *adviser, const struct loader_model *model);
uint64_t advise_shards(const struct adviser *adviser, const struct loader_model *model);
uint64_t advise_no_workers(const struct adviser *adviser, const struct loader_model *model);

bool advice_may_drop_workers(const struct report_loader *loader);

/* What a fetch costs, beside the rest of a step. */
struct sentence advice_fetch_fact(const struct loader_model *model);

#endif
