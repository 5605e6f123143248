/* The report as JSON, with one top-level key on each line.
 * Writes only to the caller's buffer: any thread, no lock. */
#ifndef FEEDSHIM_REPORT_JSON_H
#define FEEDSHIM_REPORT_JSON_H

#include "common/strbuf.h"
#include "report/judgement.h"

/* Judges the report and writes it into `buffer`, terminated. Returns the length. REPORT_JSON_SIZE
 * is always enough; with a `size` that is too small the result is not valid JSON. */
size_t report_render_json(const struct report *report, char *buffer, size_t size);

/* The report's top-level members without the braces, so that a job's report can add its own. */
void report_json_members(struct strbuf *out, const struct report *report,
                         const struct judgement *judgement);

#endif
