/* The sections of the text report, which a job's merged report also uses. */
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
/* One character for each `columns`th of the window, between bars. */
void section_sparkline(struct screen *screen, const struct report *report, unsigned columns);
void section_causes(struct screen *screen, const struct report *report);
void section_copies(struct screen *screen, const struct report *report);
void section_calls(struct screen *screen, const struct report *report);

#endif
