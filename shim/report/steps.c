#include "report/steps.h"

#include <inttypes.h>
#include <string.h>

#include "common/numbers.h"
#include "common/top_k.h"
#include "report/format.h"
#include "report/period.h"

#define NOTABLE_SHARE 0.02 /* of the period */
#define FILLING_SHARE 0.9

#define KEY_ROW(name, key, text) [name] = (key),
#define TEXT_ROW(name, key, text) [name] = (text),
const char *const step_part_keys[] = {STEP_PARTS(KEY_ROW)};
const char *const step_part_texts[] = {STEP_PARTS(TEXT_ROW)};

struct mean_step step_of(const struct report *report, const struct report_loader *loader)
{
    struct report_loader_totals totals = report_loader_judged(report, loader);
    struct report_period period = report_judged(report);
    struct mean_step step = {.loop_ns = totals.loop_ns,
                             .count = totals.batches,
                             .loader = loader,
                             .median_ns = loader->step_median_ns,
                             .p95_ns = loader->step_p95_ns};
    if (totals.batches == 0)
        return step;
    if (!report_loop_is_measured(loader)) { /* then it is taken to be like the whole period */
        double share = share_of(totals.loop_ns, period.window_ns);
        totals.gpu_ns = whole_number(share * (double)period_busy_ns(&period));
        totals.copy_idle_ns = whole_number(share * (double)period_copy_idle_ns(&period));
        totals.launches = whole_number(share * (double)period.launches);
    }
    if (loader == report_step_loader(report)) {
        step.median_ns = period.step_median_ns;
        step.p95_ns = period.step_p95_ns;
    }
    step.launches = share_of(totals.launches, totals.batches);
    step.mean_ns = totals.loop_ns / totals.batches;
    /* Samples lag behind the loop, so a short one may be given more than it has. */
    uint64_t *parts_ns = step.parts_ns;
    uint64_t left_ns = step.mean_ns;
    left_ns -= parts_ns[STEP_LOADER] = min_u64(totals.idle_ns / totals.batches, left_ns);
    left_ns -= parts_ns[STEP_GPU] = min_u64(totals.gpu_ns / totals.batches, left_ns);
    left_ns -= parts_ns[STEP_COPIES] = min_u64(totals.copy_idle_ns / totals.batches, left_ns);
    parts_ns[STEP_HOST] = left_ns;
    return step;
}

size_t steps_of_loops(const struct report *report, struct mean_step steps[STEPS_SHOWN_LOOPS])
{
    size_t count = 0;
    for (size_t i = 0; i < report->loader_count; i++) {
        struct mean_step step = step_of(report, &report->loaders[i]);
        if (step.count > 0 && step.loader->batches > 1 &&
            share_of(step.loop_ns, report_judged(report).window_ns) >= NOTABLE_SHARE)
            count = top_k_insert(steps, count, STEPS_SHOWN_LOOPS, &step, sizeof step,
                                 offsetof(struct mean_step, loop_ns));
    }
    return count;
}

const struct report_loader *steps_only_loop(const struct report *report)
{
    struct mean_step steps[STEPS_SHOWN_LOOPS];
    bool is_only = steps_of_loops(report, steps) == 1 &&
                   share_of(steps[0].loop_ns, report_judged(report).window_ns) >= FILLING_SHARE;
    return is_only ? steps[0].loader : NULL;
}

struct sentence steps_loop_name(const struct report *report, const struct report_loader *loader)
{
    struct formatted line = format_site(loader->where, FORMAT_SITE_BYTES);
    for (size_t i = 0; i < report->loader_count; i++) {
        const struct report_loader *other = &report->loaders[i];
        if (other == loader || strcmp(other->where, loader->where) != 0)
            continue;
        if (other->no_grad != loader->no_grad)
            return sentence("%s (%s)", line.text, loader->no_grad ? "no_grad" : "training");
        if (strcmp(other->sampler, loader->sampler) != 0)
            return sentence("%s (%s)", line.text, format_tail(loader->sampler, 24).text);
        if (strcmp(other->dataset, loader->dataset) != 0)
            return sentence("%s (%s)", line.text, format_tail(loader->dataset, 24).text);
        if (other->batch_size != loader->batch_size)
            return sentence("%s (batch_size=%" PRIu64 ")", line.text, loader->batch_size);
    }
    return sentence("%s", line.text);
}
