/* The sections of the text report, which a job's merged report also uses. */
#ifndef FEEDSHIM_COMMON_REPORT_TEXT_H
#define FEEDSHIM_COMMON_REPORT_TEXT_H

#include "common/report_screen.h"
#include "common/verdict.h"

/* Leaves the line open. */
void text_headline(struct screen *screen, const struct judgement *judgement);
void text_effect(struct screen *screen, const struct judgement *judgement);
void text_steps(struct screen *screen, const struct judgement *judgement);
/* One character for each `columns`th of the window, between bars. */
void text_sparkline(struct screen *screen, const struct report *report, unsigned columns);
void text_idle(struct screen *screen, const struct report *report);
void text_copies(struct screen *screen, const struct report *report);
void text_calls(struct screen *screen, const struct report *report);

#endif
