/* What must be done to a dataset before it can have more workers. Each worker gets a copy of it, so
 * they would draw the same numbers, share a file's offset, or all deliver a whole stream.
 * Pure functions: any thread, no lock. */
#ifndef FEEDSHIM_REPORT_WORKER_SAFETY_H
#define FEEDSHIM_REPORT_WORKER_SAFETY_H

#include "report/sentence.h"

/* Whether raising num_workers, and nothing else, is known to be right. */
bool workers_are_safe(const struct report *report, const struct report_loader *loader);

/* "set num_workers=8", after whatever must come first. It starts in lower case. */
struct sentence workers_setting(const struct report *report, const struct report_loader *loader,
                                uint64_t workers);

/* Whether FEEDSHIM_LOADER_WORKERS is in force. */
bool workers_were_asked_for(const struct report *report);
/* Why it gave the loader none; or "". */
const char *workers_refusal(const struct report *report, const struct report_loader *loader);
/* Whether it is not, and `auto` would take the loader as it is. */
bool workers_can_be_added(const struct report *report, const struct report_loader *loader);

bool workers_fetch_uses_cuda(const struct report_loader *loader);

#endif
