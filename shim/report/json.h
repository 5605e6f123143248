#ifndef FEEDSHIM_REPORT_JSON_H
#define FEEDSHIM_REPORT_JSON_H

#include "common/strbuf.h"
#include "report/verdict.h"

/* The report's top-level members without the braces, so that a job's report can add its own. */
void report_json_members(struct strbuf *out, const struct report *report,
                         const struct judgement *judgement);

#endif
