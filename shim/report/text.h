/* The sections of the text report, which a job's merged report also uses. */
#ifndef FEEDSHIM_REPORT_TEXT_H
#define FEEDSHIM_REPORT_TEXT_H

#include "report/screen.h"
#include "report/verdict.h"

/* Leaves the line open. */
void section_headline(struct screen *screen, const struct judgement *judgement);
void section_effect(struct screen *screen, const struct judgement *judgement);
void section_steps(struct screen *screen, const struct judgement *judgement);
/* One character for each `columns`th of the window, between bars. */
void section_sparkline(struct screen *screen, const struct report *report, unsigned columns);
void section_causes(struct screen *screen, const struct report *report);
void section_copies(struct screen *screen, const struct report *report);
void section_calls(struct screen *screen, const struct report *report);

#endif
