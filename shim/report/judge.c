#include "report/judge.h"

#include "common/clock.h"
#include "common/numbers.h"
#include "common/strbuf.h"
#include "report/advice_loader.h"
#include "report/advice_loop.h"
#include "report/advice_parts.h"
#include "report/diagnosis.h"
#include "report/effect.h"
#include "report/format.h"
#include "report/parts.h"
#include "report/period.h"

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
                                        : "Too little of the run was sampled: judge a longer one.";
}

static struct sentence host_bound(const struct judgement *judgement)
{
    static const char *const texts[PART_COUNT] = {
        [PART_LOADERS] = "waiting for the DataLoader",
        [PART_OTHER_RANKS] = "waiting for other ranks",
        [PART_COLLECTION] = "collecting garbage",
        [PART_COMPILATION] = "compiling",
        [PART_GIL_WAIT] = "waiting for the GIL",
        [PART_CHECKPOINTS] = "saving checkpoints",
        [PART_LAUNCHES] = "launching many kernels",
        [PART_CPU_WORK] = "working on the CPU",
        [PART_BLOCKED] = "waiting",
    };
    enum part named = parts_largest(judgement, PART_LOADERS, PART_CHECKPOINTS);
    enum part other = parts_largest(judgement, PART_LAUNCHES, PART_BLOCKED);
    enum part part = judgement->parts[named].ns >= judgement->parts[other].ns ? named : other;
    bool is_most = judgement->parts[part].ns > period_host_idle_ns(&judgement->period) / 2;
    return sentence("host-bound, %s %s%s", is_most ? "mostly" : "partly", texts[part],
                    sentence_at(part >= PART_CPU_WORK ? judgement->parts[part].where : NULL).text);
}

static struct sentence verdict_words(const struct judgement *judgement)
{
    const uint64_t *idle = judgement->period.idle_by_cause;
    enum part largest = parts_largest(judgement, 0, PART_COUNT - 1);
    const char *bound = judgement->verdict == VERDICT_COPY_BOUND    ? "copy"
                        : judgement->verdict == VERDICT_ALLOC_BOUND ? "allocation"
                                                                    : "host";
    if (judgement->verdict == VERDICT_GPU_BOUND)
        return sentence("GPU-bound");
    if (largest == PART_MODEL_LOAD)
        return sentence("%s-bound, mostly loading a model", bound);
    if (judgement->verdict == VERDICT_HOST_BOUND)
        return host_bound(judgement);
    if (judgement->verdict == VERDICT_ALLOC_BOUND)
        return sentence("allocation-bound");
    return sentence("copy-bound, mostly %s",
                    idle[CAUSE_UPLOAD] >= idle[CAUSE_DOWNLOAD] ? "uploads" : "downloads");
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
        strbuf_put(&out, verdict_words(judgement).text);
    } else if (report->window_ns == 0 && report->launches == 0) {
        strbuf_put(&out, "too short to judge: no kernel ran");
    } else {
        strbuf_print(&out, "too short to judge: %s of GPU work, %s",
                     format_time(report->window_ns).text,
                     format_counted(report->samples, "sample").text);
    }
}

/* Among equal gains, the changes that are easiest to make come first. */
static void advise(struct judgement *judgement, bool takes_any)
{
    const struct adviser adviser = {judgement->report, judgement, takes_any};
    bool is_starved = judgement->verdict != VERDICT_GPU_BOUND;
    advise_on_loaders(&adviser);
    if (is_starved)
        advise_on_other_ranks(&adviser);
    if (diagnosis_others_set_the_pace(judgement) && !takes_any)
        return;
    advise_on_loop(&adviser);
    if (is_starved)
        advise_on_parts(&adviser);
}

void judge_report(const struct report *report, struct judgement *judgement)
{
    *judgement = (struct judgement){
        .report = report, .period = report_judged(report), .verdict = verdict_of(report)};
    if (judgement->verdict != VERDICT_TOO_SHORT) {
        parts_find(judgement);
        diagnosis_make(judgement);
        advise(judgement, false);
        if (judgement->advice_count == 0 && judgement->verdict != VERDICT_GPU_BOUND)
            advise(judgement, true);
    }
    effect_describe(report, judgement);
    write_headline(report, judgement);
}
