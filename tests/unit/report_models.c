#include "report_models.h"

#include "common/text.h"

struct report *model_run(enum mode mode, uint64_t window_ms)
{
    static struct report report;
    static struct options options = {
        .pool_size = 64 * MIB,
        .device_pool_size = OPTION_AUTO,
        .threads = OPTION_AUTO,
        .min_copy = OPTION_AUTO,
    };
    options.mode = mode;
    report_init(&report, &options);
    report.complete = true;
    report.window_ns = MS(window_ms);
    report.samples = window_ms / 4;
    report.launches = 100;
    report.workers = 8;
    report.timeline.bin_ns = report.window_ns / 100;
    return &report;
}

void model_site(struct report *report, enum cause cause, uint64_t idle_ms, const char *where)
{
    struct report_site *site = &report->sites[report->site_count++];
    *site = (struct report_site){.cause = cause, .idle_ns = MS(idle_ms), .time_ns = MS(idle_ms)};
    text_set(site->where, sizeof site->where, where);
}

void model_idle(struct report *report, enum cause cause, uint64_t idle_ms, const char *where)
{
    report->idle_by_cause[cause] += MS(idle_ms);
    for (int bin = 0; bin < 100; bin++)
        report->timeline.idle_ns[cause][bin] += MS(idle_ms) / 100;
    if (where)
        model_site(report, cause, idle_ms, where);
}

struct report_copies *model_copies(struct report *report, enum direction direction,
                                   enum pass_reason reason, uint64_t count, uint64_t size,
                                   uint64_t transfer_ms)
{
    struct report_direction *all = &report->directions[direction];
    if (reason != PASS_NONE)
        all->passed[reason] = (struct report_tally){count, count * size};
    struct report_copies *copies = &all->classes[report_copy_class(reason)];
    *copies = (struct report_copies){.count = count,
                                     .bytes = count * size,
                                     .timed_bytes = count * size,
                                     .transfer_ns = MS(transfer_ms)};
    return copies;
}

void model_expose(struct report *report, struct report_copies *copies, enum cause cause,
                  const char *where)
{
    copies->idle_ns = copies->transfer_ns;
    model_idle(report, cause, copies->idle_ns / MS(1), where);
}
