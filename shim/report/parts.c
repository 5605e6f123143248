#include "report/parts.h"

#include <string.h>

#include "common/clock.h"
#include "common/numbers.h"
#include "report/period.h"

/* More host time than this between two kernels is not the cost of launching them. */
#define LONGEST_LAUNCH_NS (100 * NS_PER_US)
/* With more kernels for each upload, the program computes on what it loads: that is data. */
#define MOST_LAUNCHES_A_WEIGHT 64
#define NOTABLE_LOADING 0.05 /* of the period */

static uint64_t take(uint64_t *from, uint64_t most)
{
    uint64_t taken = min_u64(*from, most);
    *from -= taken;
    return taken;
}

const char *parts_line_of(const struct report *report, enum cause cause, uint64_t idle_ns)
{
    const struct report_site *site = report_top_site(report, cause);
    return site && share_of(report_site_idle_ns(report, site), idle_ns) >= VERDICT_TELLING_SITE
               ? site->where
               : NULL;
}

uint64_t parts_idle_at(const struct report *report, enum cause cause, const char *where)
{
    for (size_t i = 0; where && i < report->site_count; i++)
        if (report->sites[i].cause == cause && strcmp(report->sites[i].where, where) == 0)
            return report_site_idle_ns(report, &report->sites[i]);
    return 0;
}

uint64_t parts_load_in_period_ns(const struct judgement *judgement)
{
    const struct report *report = judgement->report;
    uint64_t start_ns = report->startup_ns + judgement->period.start_ns;
    return min_u64(excess_u64(report->model_load.end_ns, start_ns), report->model_load.time_ns);
}

static bool waits_for_ranks(const struct report *report, const struct report_site *site)
{
    bool has_peers = report->rank != REPORT_UNSET || report->process_count > 1;
    /* A running backward() is launching kernels, but MPI spins while it waits. */
    return has_peers && report_site_is_collective(site) &&
           (site->cause == CAUSE_HOST_WAITING || !report_is_python(report));
}

static struct idle_part in_collectives(const struct report *report)
{
    struct idle_part part = {0};
    uint64_t most_ns = 0;
    for (size_t i = 0; i < report->site_count; i++) {
        const struct report_site *site = &report->sites[i];
        uint64_t idle_ns = waits_for_ranks(report, site) ? report_site_idle_ns(report, site) : 0;
        part.ns += idle_ns;
        part.where = idle_ns > most_ns ? site->where : part.where;
        most_ns = max_u64(most_ns, idle_ns);
    }
    return part;
}

static uint64_t in_loaders_ns(const struct report *report)
{
    uint64_t idle_ns = 0;
    for (size_t i = 0; i < report->loader_count; i++)
        idle_ns += report_loader_judged(report, &report->loaders[i]).idle_ns;
    return idle_ns;
}

static struct idle_part in_task(const struct report *report, enum host_task task, uint64_t *host_ns)
{
    const char *where = report->tasks[task].where;
    return (struct idle_part){take(host_ns, report_task_idle_ns(report, task)),
                              where[0] ? where : NULL};
}

/* The lines' own work or waits; `where` is the costliest, whatever its share. */
static struct idle_part at_own_lines(const struct report *report, enum cause cause)
{
    struct idle_part part = {0};
    uint64_t most_ns = 0;
    for (size_t i = 0; i < report->site_count; i++) {
        const struct report_site *site = &report->sites[i];
        if (site->cause != cause || waits_for_ranks(report, site))
            continue;
        part.ns += report_site_own_ns(report, site);
        part.where = report_site_own_ns(report, site) > most_ns ? site->where : part.where;
        most_ns = max_u64(most_ns, report_site_own_ns(report, site));
    }
    return part;
}

static bool uploads_weights(const struct report *report)
{
    static const char *const libraries[] = {"safetensors/", "torch/serialization.py",
                                            "model_loading", "modeling_utils.py"};
    const struct report_site *site = report_top_site(report, CAUSE_UPLOAD);
    for (size_t i = 0; site && i < sizeof libraries / sizeof *libraries; i++)
        if (strstr(site->library, libraries[i]))
            return true;
    return false;
}

/* A model's load is told by its functions or, in any language, by uploads that stay. */
static bool loads_a_model(const struct judgement *judgement)
{
    const struct report *report = judgement->report;
    const struct report_period *period = &judgement->period;
    uint64_t large_uploads = period_copies(period, DIRECTION_UPLOAD).count -
                             period->copies[DIRECTION_UPLOAD][COPY_SMALL].count;
    if (large_uploads == 0 || period->launches / large_uploads > MOST_LAUNCHES_A_WEIGHT)
        return parts_load_in_period_ns(judgement) > period->window_ns / 2;
    return parts_load_in_period_ns(judgement) > period->window_ns / 4 || uploads_weights(report) ||
           share_of(report_task_idle_ns(report, TASK_LOADING), period->window_ns) >=
               NOTABLE_LOADING;
}

/* What is left of the host's time. Where no line's own time was measured, as in a native program,
 * the rate of launches alone decides. */
static void divide_rest(struct judgement *judgement, uint64_t host_ns)
{
    const struct report *report = judgement->report;
    const struct report_period *period = &judgement->period;
    struct idle_part *parts = judgement->parts;
    struct idle_part blocked = at_own_lines(report, CAUSE_HOST_WAITING);
    struct idle_part work = at_own_lines(report, CAUSE_HOST_RUNNING);
    blocked.ns =
        take(&host_ns,
             max_u64(blocked.ns, excess_u64(host_ns, period->idle_by_cause[CAUSE_HOST_RUNNING])));
    work.ns = take(&host_ns, work.ns);
    parts[PART_LAUNCHES].ns =
        take(&host_ns, whole_number((double)period->launches * LONGEST_LAUNCH_NS));
    if (host_ns > work.ns)
        work.where = parts_line_of(report, CAUSE_HOST_RUNNING, work.ns + host_ns);
    work.ns += host_ns;
    if (!blocked.where)
        blocked.where = parts_line_of(report, CAUSE_HOST_WAITING, blocked.ns);
    parts[PART_CPU_WORK] = work;
    parts[PART_BLOCKED] = blocked;
}

void parts_find(struct judgement *judgement)
{
    const struct report *report = judgement->report;
    const struct report_period *period = &judgement->period;
    struct idle_part *parts = judgement->parts;
    uint64_t host_ns = period_host_idle_ns(period);
    uint64_t upload_ns = period->idle_by_cause[CAUSE_UPLOAD];
    uint64_t download_ns = period->idle_by_cause[CAUSE_DOWNLOAD];
    uint64_t allocation_ns = period->idle_by_cause[CAUSE_ALLOCATION];

    parts[PART_LOADERS].ns = take(&host_ns, in_loaders_ns(report));
    parts[PART_OTHER_RANKS] = in_collectives(report);
    parts[PART_OTHER_RANKS].ns = take(&host_ns, parts[PART_OTHER_RANKS].ns);
    parts[PART_COMPILATION] = in_task(report, TASK_COMPILATION, &host_ns);
    parts[PART_CHECKPOINTS] = in_task(report, TASK_CHECKPOINT, &host_ns);
    parts[PART_COLLECTION] = in_task(report, TASK_COLLECTION, &host_ns);
    parts[PART_GIL_WAIT] = in_task(report, TASK_GIL_WAIT, &host_ns);
    if (parts[PART_CHECKPOINTS].ns > 0)
        parts[PART_CHECKPOINTS].ns += take(
            &download_ns, parts_idle_at(report, CAUSE_DOWNLOAD, parts[PART_CHECKPOINTS].where));
    if (loads_a_model(judgement)) {
        struct idle_part *load = &parts[PART_MODEL_LOAD];
        *load = in_task(report, TASK_LOADING, &host_ns);
        load->where = load->where ? load->where : parts_line_of(report, CAUSE_UPLOAD, upload_ns);
        load->ns += take(&upload_ns, upload_ns) + take(&allocation_ns, allocation_ns);
        load->ns += take(&host_ns, excess_u64(parts_load_in_period_ns(judgement), load->ns));
    }
    uint64_t copies_ns = upload_ns + download_ns;
    parts[PART_COPIES] = (struct idle_part){
        copies_ns,
        parts_line_of(report, upload_ns >= download_ns ? CAUSE_UPLOAD : CAUSE_DOWNLOAD, copies_ns)};
    parts[PART_ALLOCATION] =
        (struct idle_part){allocation_ns, parts_line_of(report, CAUSE_ALLOCATION, allocation_ns)};

    /* Saved tensors that are no model are read like any other data. */
    struct idle_part reading = {0};
    if (parts[PART_MODEL_LOAD].ns == 0)
        reading = in_task(report, TASK_LOADING, &host_ns);
    divide_rest(judgement, host_ns);
    if (reading.ns > parts[PART_CPU_WORK].ns)
        parts[PART_CPU_WORK].where = reading.where;
    parts[PART_CPU_WORK].ns += reading.ns;
}

enum part parts_largest(const struct judgement *judgement, enum part first, enum part last)
{
    enum part largest = first;
    for (enum part part = first; part <= last; part++)
        if (judgement->parts[part].ns > judgement->parts[largest].ns)
            largest = part;
    return largest;
}
