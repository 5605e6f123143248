/* The text report: the verdict and advice, where the idle time went, then copies and memory.
 * Writes only to the caller's buffer: any thread, no lock. */
#ifndef FEEDSHIM_REPORT_TEXT_H
#define FEEDSHIM_REPORT_TEXT_H

#include "report/screen.h"
#include "report/verdict.h"

/* Judges the report and writes it into `buffer`, terminated. Returns the length. What does not fit
 * in `size` is left out; REPORT_TEXT_SIZE is always enough. */
size_t report_render_text(const struct report *report, bool colour, char *buffer, size_t size);

/* The sections, which a job's merged report also uses. Only the headline leaves its line open. */
void section_headline(struct screen *screen, const struct judgement *judgement);
void section_effect(struct screen *screen, const struct judgement *judgement);
void section_advice(struct screen *screen, const struct judgement *judgement);
/* The idle share over time: `columns` characters between two bars. */
void section_sparkline(struct screen *screen, const struct report *report, unsigned columns);
void section_causes(struct screen *screen, const struct report *report);
/* The DataLoader that was waited for longest, and what feedshim did with it. */
void section_loader(struct screen *screen, const struct report *report);
void section_copies(struct screen *screen, const struct report *report);
void section_calls(struct screen *screen, const struct report *report);

#endif
