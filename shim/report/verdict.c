#include "report/verdict.h"

#include "common/clock.h"
#include "common/strbuf.h"
#include "report/format.h"

#define SHORTEST_WINDOW_NS (100 * NS_PER_MS)
#define FEWEST_SAMPLES 10
#define STARVED_SHARE 0.15
#define PARTIAL_SHARE 0.05 /* of the window without samples */

const char *const verdict_keys[] = {
    [VERDICT_TOO_SHORT] = "too_short",   [VERDICT_GPU_BOUND] = "gpu_bound",
    [VERDICT_COPY_BOUND] = "copy_bound", [VERDICT_ALLOC_BOUND] = "alloc_bound",
    [VERDICT_HOST_BOUND] = "host_bound",
};

enum verdict verdict_of(const struct report *report)
{
    if (report->window_ns < report->unmeasured_ns + SHORTEST_WINDOW_NS ||
        report->samples < FEWEST_SAMPLES)
        return VERDICT_TOO_SHORT;
    if (share_of(report_idle_ns(report), report->window_ns - report->unmeasured_ns) < STARVED_SHARE)
        return VERDICT_GPU_BOUND;
    const uint64_t *idle = report->idle_by_cause;
    uint64_t copy = idle[CAUSE_UPLOAD] + idle[CAUSE_DOWNLOAD];
    uint64_t host = idle[CAUSE_HOST_WAITING] + idle[CAUSE_HOST_RUNNING];
    if (copy >= host && copy >= idle[CAUSE_ALLOCATION])
        return VERDICT_COPY_BOUND;
    return idle[CAUSE_ALLOCATION] >= host ? VERDICT_ALLOC_BOUND : VERDICT_HOST_BOUND;
}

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

const char *verdict_without_steps(enum verdict verdict)
{
    return verdict == VERDICT_GPU_BOUND ? "The GPU is busy; nothing to fix."
                                        : "No single change would gain much.";
}

void verdict_judge(const struct report *report, struct judgement *judgement)
{
    *judgement = (struct judgement){.verdict = verdict_of(report), .window_ns = report->window_ns};
    write_headline(report, judgement);
    verdict_estimate_effect(report, judgement);
    if (judgement->verdict != VERDICT_TOO_SHORT)
        verdict_choose_steps(report, judgement);
}
