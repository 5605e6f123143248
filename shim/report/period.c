#include "report/period.h"

#include <string.h>

#include "common/numbers.h"

struct report_period report_whole(const struct report *report)
{
    const struct report_loader *loader = report_step_loader(report);
    struct report_period whole = {
        .window_ns = report->window_ns,
        .unmeasured_ns = report->unmeasured_ns,
        .samples = report->samples,
        .launches = report->launches,
        .frees = report_all_allocations(report).frees,
        .steps = loader ? loader->batches : 0,
        .sync = report->sync,
    };
    memcpy(whole.idle_by_cause, report->idle_by_cause, sizeof whole.idle_by_cause);
    for (int direction = 0; direction < DIRECTION_COUNT; direction++)
        memcpy(whole.copies[direction], report->directions[direction].classes,
               sizeof whole.copies[direction]);
    return whole;
}

#define FROM_LOADER(kind, member, key) .member = loader->member,
struct report_loader_totals report_loader_whole(const struct report_loader *loader)
{
    return (struct report_loader_totals){REPORT_LOADER_TOTALS(FROM_LOADER)};
}

#define KEEP_MOST(kind, member, key) most = max_u64(most, loader->member);
uint64_t report_shortcut_samples(const struct report_loader *loader)
{
    uint64_t most = 0;
    REPORT_SHORTCUTS(KEEP_MOST)
    return most;
}

bool report_has_steady(const struct report *report)
{
    return report->steady.window_ns > 0;
}

struct report_period report_judged(const struct report *report)
{
    return report_has_steady(report) ? report->steady : report_whole(report);
}

struct report_loader_totals report_loader_judged(const struct report *report,
                                                 const struct report_loader *loader)
{
    return report_has_steady(report) ? loader->steady : report_loader_whole(loader);
}

const struct report_loader *report_step_loader(const struct report *report)
{
    const struct report_loader *longest = NULL;
    for (size_t i = 0; i < report->loader_count; i++) {
        const struct report_loader *loader = &report->loaders[i];
        if (loader->batches > 1 && (!longest || loader->loop_ns > longest->loop_ns))
            longest = loader;
    }
    return longest;
}

uint64_t report_site_idle_ns(const struct report *report, const struct report_site *site)
{
    return report_has_steady(report) ? site->steady_idle_ns : site->idle_ns;
}

uint64_t report_site_own_ns(const struct report *report, const struct report_site *site)
{
    return report_has_steady(report) ? site->steady_own_idle_ns : site->own_idle_ns;
}

uint64_t report_function_idle_ns(const struct report *report,
                                 const struct report_host_function *function)
{
    return report_has_steady(report) ? function->steady_idle_ns : function->idle_ns;
}

uint64_t report_task_idle_ns(const struct report *report, enum host_task task)
{
    return report_has_steady(report) ? report->tasks[task].steady_idle_ns
                                     : report->tasks[task].idle_ns;
}

const struct report_site *report_top_site(const struct report *report, enum cause cause)
{
    const struct report_site *top = NULL;
    uint64_t most_ns = 0;
    for (size_t i = 0; i < report->site_count; i++) {
        const struct report_site *site = &report->sites[i];
        if (site->cause == cause && report_site_idle_ns(report, site) > most_ns) {
            top = site;
            most_ns = report_site_idle_ns(report, site);
        }
    }
    return top;
}

#define SUBTRACT(kind, member, key) later->member = excess_u64(later->member, earlier->member);

static void subtract_copies(struct report_copies *later, const struct report_copies *earlier)
{
    REPORT_COPIES_FIELDS(SUBTRACT)
}

static void subtract_sync(struct report_sync *later, const struct report_sync *earlier)
{
    REPORT_SYNC_FIELDS(SUBTRACT)
}

void period_subtract(struct report_period *later, const struct report_period *earlier)
{
    REPORT_PERIOD_TOTALS(SUBTRACT)
    subtract_sync(&later->sync, &earlier->sync);
    for (int cause = 0; cause < CAUSE_COUNT; cause++)
        later->idle_by_cause[cause] =
            excess_u64(later->idle_by_cause[cause], earlier->idle_by_cause[cause]);
    for (int direction = 0; direction < DIRECTION_COUNT; direction++)
        for (int i = 0; i < COPY_CLASS_COUNT; i++)
            subtract_copies(&later->copies[direction][i], &earlier->copies[direction][i]);
}

void period_subtract_loader(struct report_loader_totals *later,
                            const struct report_loader_totals *earlier){
    REPORT_LOADER_TOTALS(SUBTRACT)}

uint64_t period_copy_idle_ns(const struct report_period *period)
{
    return period->idle_by_cause[CAUSE_UPLOAD] + period->idle_by_cause[CAUSE_DOWNLOAD];
}

struct report_copies period_copies(const struct report_period *period, enum direction direction)
{
    struct report_direction all = {0};
    memcpy(all.classes, period->copies[direction], sizeof all.classes);
    return report_all_copies(&all);
}

uint64_t period_host_idle_ns(const struct report_period *period)
{
    return period->idle_by_cause[CAUSE_HOST_WAITING] + period->idle_by_cause[CAUSE_HOST_RUNNING];
}

uint64_t period_idle_ns(const struct report_period *period)
{
    return period_copy_idle_ns(period) + period_host_idle_ns(period) +
           period->idle_by_cause[CAUSE_ALLOCATION];
}

uint64_t period_busy_ns(const struct report_period *period)
{
    return excess_u64(period->window_ns, period_idle_ns(period) + period->unmeasured_ns);
}

double period_idle_share(const struct report_period *period)
{
    return min_double(share_of(period_idle_ns(period), period->window_ns), 1);
}
