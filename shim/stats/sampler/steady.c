#include "stats/sampler/steady.h"

#include <string.h>

#include "common/clock.h"
#include "common/lock.h"
#include "common/numbers.h"
#include "report/period.h"
#include "stats/records/allocations.h"
#include "stats/records/counters.h"
#include "stats/records/loaders.h"
#include "stats/records/threads.h"
#include "stats/sampler/classify.h"
#include "stats/sampler/warm_up.h"
#include "stats/sites/table.h"

#define MOST_MARKS 64
#define FIRST_SPACING_NS (20 * NS_PER_MS)
/* With no batch for so long, the program has left its loader. */
#define LONGEST_STEP_NS (2 * NS_PER_S)
#define FIRST_STEPS 2 /* load kernels and allocate, and accelerate reads one batch ahead */
#define PREFETCHED_A_WORKER 2

struct mark {
    uint64_t site_epoch;
    struct report_period totals;
    struct report_loader_totals loaders[REPORT_LOADERS];
};

static struct lock lock = LOCK_INITIALIZER(LOCK_STEADY);
static struct mark marks[MOST_MARKS];
static size_t mark_count; /* changed by the sampler alone */

static void read_totals(struct mark *mark, bool is_first)
{
    static struct report report;
    memset(&report, 0, sizeof report);
    counters_fill(&report);
    threads_fill(&report);
    allocations_fill(&report);
    loaders_fill(&report);
    if (!is_first) /* that one stands for the start of the window */
        classify_fill_window(&report);
    mark->site_epoch = is_first ? 0 : site_table_epoch();
    mark->totals = report_whole(&report);
    for (size_t i = 0; i < REPORT_LOADERS; i++)
        mark->loaders[i] = report_loader_whole(&report.loaders[i]);
}

void steady_note_work(uint64_t now_ns)
{
    static uint64_t spacing_ns = FIRST_SPACING_NS;
    static uint64_t due_ns;
    static uint64_t batches;
    static uint64_t batch_seen_ns;
    static struct mark mark;

    loaders_confirm_idle();
    /* Marks wait for the start of a step, so that the time between two is of whole steps. */
    uint64_t batches_now = loaders_batches();
    if (batches_now != batches)
        batch_seen_ns = now_ns;
    batches = batches_now;
    bool is_within_step = batch_seen_ns < now_ns && now_ns - batch_seen_ns < LONGEST_STEP_NS;
    if (now_ns < due_ns || is_within_step)
        return;

    read_totals(&mark, mark_count == 0);
    lock_take(&lock);
    if (mark_count == MOST_MARKS) {
        for (mark_count = 1; mark_count < MOST_MARKS / 2; mark_count++)
            marks[mark_count] = marks[2 * mark_count];
        spacing_ns *= 2;
    }
    marks[mark_count++] = mark;
    lock_release(&lock);
    due_ns = now_ns + spacing_ns;
}

static struct progress progress_of(const struct report_period *totals, uint64_t steps)
{
    return (struct progress){totals->window_ns, period_idle_ns(totals) + totals->unmeasured_ns,
                             totals->launches, steps};
}

uint64_t steady_fill(struct report *report)
{
    static struct progress points[MOST_MARKS + 1];
    const struct report_loader *loader = report_step_loader(report);
    size_t slot = loader ? (size_t)(loader - report->loaders) : 0;
    struct report_period *steady = &report->steady;
    *steady = report_whole(report);

    lock_take(&lock);
    uint64_t site_epoch = 0;
    size_t count = 0;
    for (; count < mark_count && marks[count].totals.window_ns < report->window_ns; count++)
        points[count] = progress_of(&marks[count].totals, marks[count].loaders[slot].batches);
    if (count > 0) {
        points[count++] = progress_of(steady, steady->steps);
        struct warm_up warm_up = warm_up_find(
            points, count, loader ? FIRST_STEPS + PREFETCHED_A_WORKER * loader->workers_used : 0);
        const struct mark *start = &marks[warm_up.end];
        period_subtract(steady, &start->totals);
        for (size_t i = 0; i < report->loader_count; i++)
            period_subtract_loader(&report->loaders[i].steady, &start->loaders[i]);
        steady->start_ns = start->totals.window_ns;
        site_epoch = start->site_epoch;
        steady->settled = warm_up.has_settled;
    }
    lock_release(&lock);

    loaders_fill_steps(report);
    if (loader) {
        steady->steps = loader->steady.batches; /* at the mark, another may have given the steps */
        steady->step_median_ns = loader->step_median_ns;
        steady->step_p95_ns = loader->step_p95_ns;
    }
    return site_epoch;
}
