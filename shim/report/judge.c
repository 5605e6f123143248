#include "report/judge.h"

#include "common/strbuf.h"
#include "report/advice.h"
#include "report/format.h"
#include "report/saving.h"

#define PARTIAL_SHARE 0.05 /* with this much of the window unsampled, say "at least" */

static const char *explanation(const struct report *report, enum verdict verdict)
{
    const uint64_t *idle = report->idle_by_cause;
    switch (verdict) {
    case VERDICT_COPY_BOUND:
        return idle[CAUSE_UPLOAD] >= idle[CAUSE_DOWNLOAD] ? "copy-bound, mostly uploads"
                                                          : "copy-bound, mostly downloads";
    case VERDICT_ALLOC_BOUND:
        return "allocation-bound";
    case VERDICT_HOST_BOUND:
        return idle[CAUSE_HOST_WAITING] >= idle[CAUSE_HOST_RUNNING]
                   ? "host-bound, the host was waiting"
                   : "host-bound, the host was running";
    default:
        return "GPU-bound";
    }
}

static void write_headline(const struct report *report, struct judgement *judgement)
{
    struct strbuf out = strbuf_start(judgement->headline, sizeof judgement->headline);
    bool is_partial = share_of(report->unmeasured_ns, report->window_ns) >= PARTIAL_SHARE;
    if (judgement->verdict != VERDICT_TOO_SHORT)
        strbuf_print(&out, "GPU idle %s%s of %s: %s", is_partial ? "at least " : "",
                     format_percent(report_idle_share(report)).text,
                     format_time(report->window_ns).text, explanation(report, judgement->verdict));
    else if (report->window_ns == 0 && report->launches == 0)
        strbuf_put(&out, "too short to judge: no kernel ran");
    else
        strbuf_print(&out, "too short to judge: %s of GPU work, %s",
                     format_time(report->window_ns).text,
                     format_counted(report->samples, "sample").text);
}

void judge_report(const struct report *report, struct judgement *judgement)
{
    *judgement = (struct judgement){.verdict = verdict_of(report), .window_ns = report->window_ns};
    write_headline(report, judgement);
    saving_estimate(report, judgement);
    if (judgement->verdict != VERDICT_TOO_SHORT)
        advice_choose(report, judgement);
}
