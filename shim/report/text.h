/* The text report: the verdict, the step, the causes and the advice; in full, the counters too.
 * Writes only to the caller's buffer: any thread, no lock. */
#ifndef FEEDSHIM_REPORT_TEXT_H
#define FEEDSHIM_REPORT_TEXT_H

#include "report/screen.h"
#include "report/summary.h"

struct text_style {
    bool colour, full;
};

/* Judges the report and writes it into `buffer`, terminated. Returns the length. What does not fit
 * in `size` is left out; REPORT_TEXT_SIZE is always enough. */
size_t report_render_text(const struct report *report, struct text_style style, char *buffer,
                          size_t size);

/* The sections, which a job's report also uses. */
void section_headline(struct screen *screen, const struct judgement *judgement, const char *before,
                      const char *after);
struct summary_sink section_sink(struct screen *screen);
/* From the step to what feedshim did. `loaders` holds those to show. */
void section_findings(struct screen *screen, const struct judgement *judgement,
                      const struct report *loaders, bool full);

#endif
