#include "stats/sampler/timeline.h"

#include <string.h>

#include "common/clock.h"
#include "common/invariant.h"
#include "common/numbers.h"
#include "common/top_k.h"
#include "stats/sampler/pace.h"

#define FIRST_BIN_NS (5 * NS_PER_MS)

/* Merges neighbouring bins until they reach `end_ns`. */
static void widen_bins(struct report_timeline *timeline, uint64_t end_ns)
{
    if (!timeline->bin_ns)
        timeline->bin_ns = FIRST_BIN_NS;
    for (; timeline->bin_ns * REPORT_BINS < end_ns; timeline->bin_ns *= 2) {
        for (size_t cause = 0; cause < CAUSE_COUNT; cause++) {
            uint64_t *bins = timeline->idle_ns[cause];
            for (size_t i = 0; i < REPORT_BINS; i++)
                bins[i] = i < REPORT_BINS / 2 ? bins[2 * i] + bins[2 * i + 1] : 0;
        }
    }
}

static void add_to_bins(struct report_timeline *timeline, enum cause cause, uint64_t from_ns,
                        uint64_t to_ns)
{
    while (from_ns < to_ns) {
        uint64_t bin = from_ns / timeline->bin_ns;
        uint64_t bin_end_ns = (bin + 1) * timeline->bin_ns;
        timeline->idle_ns[cause][bin] += min_u64(to_ns, bin_end_ns) - from_ns;
        from_ns = bin_end_ns;
    }
}

static void keep_if_worst(struct report_gap *gaps, struct report_gap gap)
{
    top_k_insert(gaps, REPORT_GAPS, REPORT_GAPS, &gap, sizeof gap,
                 offsetof(struct report_gap, length_ns));
}

static struct report_gap open_gap(const struct timeline_totals *totals)
{
    struct report_gap gap = {.start_ns = totals->open_gap_start_ns};
    for (enum cause cause = 0; cause < CAUSE_COUNT; cause++) {
        gap.length_ns += totals->open_gap_ns[cause];
        if (totals->open_gap_ns[cause] > totals->open_gap_ns[gap.cause])
            gap.cause = cause;
    }
    /* Anything shorter is a sample or two, and its length is noise. */
    uint64_t shortest_ns = pace_interval_ns(gap.start_ns) * 5 / 2;
    return gap.length_ns >= shortest_ns ? gap : (struct report_gap){0};
}

struct report_gap timeline_add(struct timeline *timeline, const struct stretch *stretch)
{
    INVARIANT(stretch->start_ns <= stretch->end_ns);
    INVARIANT(!timeline->all.end_ns || stretch->start_ns == timeline->all.end_ns);
    struct timeline_totals *totals = &timeline->all;
    if (!stretch->had_work && !timeline->is_trailing)
        timeline->at_last_work = *totals;
    timeline->is_trailing = !stretch->had_work;

    if (!totals->end_ns)
        totals->start_ns = totals->open_gap_start_ns = stretch->start_ns;
    totals->end_ns = stretch->end_ns;
    totals->samples += stretch->is_sample;
    widen_bins(&totals->timeline, stretch->end_ns);

    struct report_gap ended = {0};
    bool is_idle = stretch->kind == STRETCH_IDLE;
    if (!is_idle || stretch->had_launch) {
        ended = open_gap(totals);
        keep_if_worst(totals->gaps, ended);
        memset(totals->open_gap_ns, 0, sizeof totals->open_gap_ns);
        totals->open_gap_start_ns = is_idle ? stretch->start_ns : stretch->end_ns;
    }
    uint64_t length_ns = stretch->end_ns - stretch->start_ns;
    if (is_idle) {
        enum cause cause = activity_cause(stretch->cause);
        totals->idle_ns[stretch->cause] += length_ns;
        totals->after_sync_ns += stretch->after_sync_ns;
        totals->open_gap_ns[cause] += length_ns;
        add_to_bins(&totals->timeline, cause, stretch->start_ns, stretch->end_ns);
    } else if (stretch->kind == STRETCH_UNMEASURED) {
        totals->unmeasured_ns += length_ns;
    }
    return ended;
}

const struct timeline_totals *timeline_window(const struct timeline *timeline, bool work_followed)
{
    return timeline->is_trailing && !work_followed ? &timeline->at_last_work : &timeline->all;
}

static uint64_t scaled(uint64_t value, double factor)
{
    return (uint64_t)((double)value * factor);
}

static void add_device(struct report *report, size_t ordinal, const struct timeline_totals *totals,
                       double factor)
{
    struct report_device *device = &report->devices[report->device_count++];
    device->ordinal = ordinal;
    device->window_ns = totals->end_ns - totals->start_ns;
    for (enum activity cause = 0; cause < ACTIVITY_COUNT; cause++) {
        uint64_t idle_ns = scaled(totals->idle_ns[cause], factor);
        device->idle_ns += totals->idle_ns[cause];
        device->idle_by_cause[activity_cause(cause)] += totals->idle_ns[cause];
        report->idle_by_cause[activity_cause(cause)] += idle_ns;
        if (activity_is_copy(cause))
            report->directions[activity_direction(cause)].classes[activity_class(cause)].idle_ns +=
                idle_ns;
    }
    report->samples = max_u64(report->samples, totals->samples);
    report->unmeasured_ns += scaled(totals->unmeasured_ns, factor);
    report->sync.idle_after_ns += scaled(totals->after_sync_ns, factor);

    uint64_t bins_per_bin = report->timeline.bin_ns / totals->timeline.bin_ns;
    for (size_t cause = 0; cause < CAUSE_COUNT; cause++)
        for (size_t i = 0; i < REPORT_BINS; i++)
            report->timeline.idle_ns[cause][i / bins_per_bin] +=
                scaled(totals->timeline.idle_ns[cause][i], factor);
    for (size_t i = 0; i < REPORT_GAPS; i++)
        keep_if_worst(report->gaps, totals->gaps[i]);
    keep_if_worst(report->gaps, open_gap(totals));
}

double timeline_fill(struct report *report, const struct timeline_totals *const *windows)
{
    uint64_t device_ns = 0;
    for (size_t i = 0; i < REPORT_DEVICES; i++) {
        device_ns += windows[i]->end_ns - windows[i]->start_ns;
        report->window_ns = max_u64(report->window_ns, windows[i]->end_ns);
    }
    /* Each device is weighted by the length of its window, so one that ran a single kernel does
     * not halve the idle share. */
    double factor =
        device_ns > report->window_ns ? (double)report->window_ns / (double)device_ns : 1;
    widen_bins(&report->timeline, report->window_ns);
    for (size_t i = 0; i < REPORT_DEVICES; i++)
        if (windows[i]->end_ns)
            add_device(report, i, windows[i], factor);
    while (report->gap_count < REPORT_GAPS && report->gaps[report->gap_count].length_ns)
        report->gap_count++;
    return factor;
}
