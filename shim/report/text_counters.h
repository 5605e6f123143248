/* The sections that only the full text report has: the timeline, copies, calls and memory. They
 * cover the whole run. Writes only to the caller's screen: any thread, no lock. */
#ifndef FEEDSHIM_REPORT_TEXT_COUNTERS_H
#define FEEDSHIM_REPORT_TEXT_COUNTERS_H

#include "report/model.h"
#include "report/screen.h"

/* The idle share over time: `columns` characters between two bars. */
void section_sparkline(struct screen *screen, const struct report *report, unsigned columns);
/* That, the longest gaps, and the idle share of each GPU. */
void section_timeline(struct screen *screen, const struct report *report);
void section_copies(struct screen *screen, const struct report *report);
void section_calls(struct screen *screen, const struct report *report);
void section_run(struct screen *screen, const struct report *report);

#endif
