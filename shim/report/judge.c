#include "report/judge.h"

#include "common/clock.h"
#include "common/numbers.h"
#include "common/strbuf.h"
#include "report/advice.h"
#include "report/advice_loader.h"
#include "report/diagnosis.h"
#include "report/format.h"
#include "report/period.h"
#include "report/saving.h"
#include "report/schema.h"

#define SHORTEST_WINDOW_NS (100 * NS_PER_MS)
#define FEWEST_SAMPLES 10
#define STARVED_SHARE 0.15
#define PARTIAL_SHARE 0.05 /* with this much of the window unsampled, say "at least" */

const char *const verdict_keys[] = {
    [VERDICT_TOO_SHORT] = "too_short",   [VERDICT_GPU_BOUND] = "gpu_bound",
    [VERDICT_COPY_BOUND] = "copy_bound", [VERDICT_ALLOC_BOUND] = "alloc_bound",
    [VERDICT_HOST_BOUND] = "host_bound",
};

#define LIMIT_KEY(name, key) [name] = (key),
const char *const limit_keys[] = {LIMITS(LIMIT_KEY)};

enum verdict verdict_of(const struct report *report)
{
    if (report->window_ns < report->unmeasured_ns + SHORTEST_WINDOW_NS ||
        report->samples < FEWEST_SAMPLES)
        return VERDICT_TOO_SHORT;
    struct report_period period = report_judged(report);
    if (share_of(period_idle_ns(&period), excess_u64(period.window_ns, period.unmeasured_ns)) <
        STARVED_SHARE)
        return VERDICT_GPU_BOUND;
    const uint64_t *idle = period.idle_by_cause;
    uint64_t copy = period_copy_idle_ns(&period);
    uint64_t host = period_host_idle_ns(&period);
    if (copy >= host && copy >= idle[CAUSE_ALLOCATION])
        return VERDICT_COPY_BOUND;
    return idle[CAUSE_ALLOCATION] >= host ? VERDICT_ALLOC_BOUND : VERDICT_HOST_BOUND;
}

const char *verdict_without_advice(enum verdict verdict)
{
    return verdict == VERDICT_GPU_BOUND ? "The GPU is busy; nothing to fix."
                                        : "This run shows no change whose gain can be predicted.";
}

static void put_host_bound(struct strbuf *out, const struct judgement *judgement)
{
    const uint64_t *idle = judgement->period.idle_by_cause;
    uint64_t most_ns = period_host_idle_ns(&judgement->period) / 2;
    strbuf_put(out, "host-bound, ");
    if (judgement->diagnosis.idle_ns > most_ns) {
        strbuf_put(out,
                   judgement->diagnosis.loader ? "in the DataLoader" : "waiting for other ranks");
        return;
    }
    for (int task = 0; task < TASK_COUNT; task++) {
        if (report_task_idle_ns(judgement->report, task) > most_ns) {
            strbuf_print(out, "mostly %s", report_task_texts[task]);
            return;
        }
    }
    strbuf_print(out, "the host was %s",
                 idle[CAUSE_HOST_WAITING] >= idle[CAUSE_HOST_RUNNING] ? "waiting" : "running");
}

static void put_verdict(struct strbuf *out, const struct judgement *judgement)
{
    const uint64_t *idle = judgement->period.idle_by_cause;
    if (judgement->verdict == VERDICT_HOST_BOUND)
        put_host_bound(out, judgement);
    else if (judgement->verdict == VERDICT_COPY_BOUND)
        strbuf_print(out, "copy-bound, mostly %s",
                     idle[CAUSE_UPLOAD] >= idle[CAUSE_DOWNLOAD] ? "uploads" : "downloads");
    else
        strbuf_put(out,
                   judgement->verdict == VERDICT_ALLOC_BOUND ? "allocation-bound" : "GPU-bound");
}

static void write_headline(const struct report *report, struct judgement *judgement)
{
    const struct report_period *period = &judgement->period;
    struct strbuf out = strbuf_start(judgement->headline, sizeof judgement->headline);
    bool is_partial = share_of(period->unmeasured_ns, period->window_ns) >= PARTIAL_SHARE;
    if (judgement->verdict != VERDICT_TOO_SHORT) {
        strbuf_print(&out, "GPU idle %s%s of %s: ", is_partial ? "at least " : "",
                     format_percent(period_idle_share(period)).text,
                     format_time(period->window_ns).text);
        put_verdict(&out, judgement);
    } else if (report->window_ns == 0 && report->launches == 0) {
        strbuf_put(&out, "too short to judge: no kernel ran");
    } else {
        strbuf_print(&out, "too short to judge: %s of GPU work, %s",
                     format_time(report->window_ns).text,
                     format_counted(report->samples, "sample").text);
    }
}

void judge_report(const struct report *report, struct judgement *judgement)
{
    *judgement = (struct judgement){
        .report = report, .period = report_judged(report), .verdict = verdict_of(report)};
    if (judgement->verdict != VERDICT_TOO_SHORT) {
        diagnosis_make(report, &judgement->diagnosis);
        /* Among equal gains, the changes that are easiest to make come first. */
        const struct adviser adviser = {report, judgement};
        advise_on_loader(&adviser);
        advise_on_loop(&adviser);
    }
    saving_estimate(report, judgement);
    write_headline(report, judgement);
}
