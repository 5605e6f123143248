#include "stats/sites/summary.h"

#include <string.h>

#include "common/numbers.h"
#include "common/text.h"
#include "report/schema.h"
#include "stats/sites/native_frames.h"

/* A site has a `library` only if libraries took at least this part of its time. */
#define LIBRARY_SHARE 0.25

typedef bool same_fn(const struct finding *one, const struct finding *other);

static uint64_t time_of(struct amounts amounts)
{
    return amounts.idle_ns + amounts.busy_ns;
}

static bool is_same_site(const struct finding *one, const struct finding *other)
{
    return one->cause == other->cause && strcmp(one->place.line, other->place.line) == 0;
}

static bool is_same_function(const struct finding *one, const struct finding *other)
{
    return strcmp(one->place.line, other->place.line) == 0 &&
           strcmp(one->place.function, other->place.function) == 0;
}

/* Adds up the findings that are the same and drops those with no line. Returns how many are left.
 */
static size_t combine(struct finding *list, size_t count, same_fn *is_same)
{
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (!list[i].place.line[0])
            continue;
        struct finding *first = list;
        while (first < list + kept && !is_same(first, &list[i]))
            first++;
        if (first == list + kept) {
            list[kept++] = list[i];
        } else {
            amounts_add(&first->whole, list[i].whole);
            amounts_add(&first->steady, list[i].steady);
        }
    }
    return kept;
}

/* Time past warm-up counts for more, or a long warm-up would fill the report's lists. */
static uint64_t cost_of(const struct finding *finding)
{
    const struct amounts *whole = &finding->whole;
    const struct amounts *steady = &finding->steady;
    return whole->idle_ns + whole->busy_ns / 8 + 8 * steady->idle_ns + steady->busy_ns;
}

/* Removes the costliest from a list that is not empty, and returns it. */
static struct finding take_costliest(struct finding *list, size_t *count)
{
    struct finding *best = list;
    for (struct finding *other = list; other < list + *count; other++)
        if (cost_of(other) > cost_of(best))
            best = other;
    struct finding taken = *best;
    *best = list[--*count];
    return taken;
}

static void set_idle_part(struct amounts *amounts, double share)
{
    uint64_t time_ns = time_of(*amounts);
    amounts->idle_ns = min_u64((uint64_t)((double)time_ns * share), time_ns);
    amounts->busy_ns = time_ns - amounts->idle_ns;
}

/* Synchronisations share the idle time that followed them by how long each blocked. */
static void share_sync_idle(const struct report *report, struct findings *found)
{
    struct finding *end = found->sites + found->site_count;
    struct finding all = {0};
    for (struct finding *site = found->sites; site < end; site++) {
        if (site->cause != CAUSE_SYNC)
            continue;
        amounts_add(&all.whole, site->whole);
        amounts_add(&all.steady, site->steady);
    }
    for (struct finding *site = found->sites; site < end; site++) {
        if (site->cause != CAUSE_SYNC)
            continue;
        set_idle_part(&site->whole, share_of(report->sync.idle_after_ns, time_of(all.whole)));
        set_idle_part(&site->steady,
                      share_of(report->steady.sync.idle_after_ns, time_of(all.steady)));
    }
}

/* The file in which most of the site's time was spent. */
static const char *library_of(const struct finding *site, const struct findings *found)
{
    const struct finding *end = found->functions + found->function_count;
    const char *best = "";
    uint64_t best_ns = 0;
    uint64_t all_ns = 0;
    for (const struct finding *one = found->functions; one < end; one++) {
        if (!one->place.library[0] || !is_same_site(one, site))
            continue;
        uint64_t time_ns = 0;
        for (const struct finding *other = one; other < end; other++)
            if (is_same_site(other, site) && strcmp(other->place.library, one->place.library) == 0)
                time_ns += time_of(other->whole);
        best = time_ns > best_ns ? one->place.library : best;
        best_ns = max_u64(best_ns, time_ns);
        all_ns += time_of(one->whole);
    }
    if (!site->place.frames[0] || all_ns)
        return share_of(all_ns, time_of(site->whole)) >= LIBRARY_SHARE ? best : "";
    return site->place.library; /* from the naming of its native frames */
}

static void fill_sites(struct report *report, struct findings *found)
{
    while (found->site_count && report->site_count < REPORT_SITES) {
        struct finding site = take_costliest(found->sites, &found->site_count);
        struct report_site *entry = &report->sites[report->site_count++];
        *entry =
            (struct report_site){.cause = site.cause,
                                 .idle_ns = site.whole.idle_ns,
                                 .time_ns = time_of(site.whole),
                                 .steady_idle_ns = min_u64(site.steady.idle_ns, site.whole.idle_ns),
                                 .steady_time_ns = time_of(site.steady),
                                 .own_idle_ns = site.whole.own_idle_ns,
                                 .steady_own_idle_ns = site.steady.own_idle_ns};
        text_set(entry->where, sizeof entry->where, site.place.line);
        text_set(entry->library, sizeof entry->library, library_of(&site, found));
    }
}

static void keep_host_functions(struct findings *found)
{
    for (size_t i = 0; i < found->function_count; i++) {
        struct finding *function = &found->functions[i];
        if (!function->place.function[0] ||
            (function->cause != CAUSE_HOST_WAITING && function->cause != CAUSE_HOST_RUNNING))
            function->place.line[0] = '\0';
    }
    found->function_count = combine(found->functions, found->function_count, is_same_function);
}

static void fill_functions(struct report *report, struct findings *found)
{
    for (size_t i = 0; i < TASK_COUNT; i++) {
        report->tasks[i].idle_ns = found->tasks[i].whole.idle_ns;
        report->tasks[i].steady_idle_ns = found->tasks[i].steady.idle_ns;
    }
    while (found->function_count) {
        struct finding function = take_costliest(found->functions, &found->function_count);
        enum host_task task = function.place.task;
        if (task != TASK_NONE && !report->tasks[task].where[0])
            text_set(report->tasks[task].where, sizeof(report_WHERE), function.place.line);
        if (report->host_function_count == REPORT_HOST_FUNCTIONS)
            continue;
        struct report_host_function *entry = &report->host_functions[report->host_function_count++];
        text_set(entry->name, sizeof entry->name, function.place.function);
        text_set(entry->where, sizeof entry->where, function.place.line);
        entry->idle_ns = function.whole.idle_ns;
        entry->steady_idle_ns = function.steady.idle_ns;
    }
}

static void fill_present(struct report_now *now, const struct finding *present)
{
    const struct place *place = &present->place;
    text_set(now->state, sizeof now->state, report_cause_keys[present->cause]);
    text_set(now->where, sizeof now->where, place->line);
    text_set(now->function, sizeof now->function,
             place->function[0] ? place->function : place->library);
}

static void name_native(struct finding *list, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!list[i].place.line[0])
            native_frames_name(&list[i].place);
}

void summary_fill(struct report *report, struct findings *found)
{
    share_sync_idle(report, found);
    name_native(found->sites, found->site_count);
    name_native(found->functions, found->function_count);
    name_native(&found->present, 1);
    /* Native stacks that differ only above the frame that names them become one site. */
    found->site_count = combine(found->sites, found->site_count, is_same_site);
    fill_sites(report, found);
    keep_host_functions(found);
    fill_functions(report, found);
    if (found->has_present)
        fill_present(&report->now, &found->present);
}
