#include "report/advice.h"

#include <inttypes.h>
#include <string.h>

#include "common/numbers.h"
#include "report/advice_loader.h"
#include "report/diagnosis.h"
#include "report/format.h"
#include "report/period.h"
#include "report/saving.h"

#define FEWEST_REPEATS 8 /* with fewer calls, advice does not assume a loop */
#define AMPLE_WORKERS 8
/* A wait that stays would grow by what the others lose, however short it is now. */
#define TOLERATED_LIBRARY_WAITS 0.05

static uint64_t part_of(uint64_t ns, double share)
{
    return whole_number((double)ns * share);
}

static struct formatted percent_of_period(const struct adviser *adviser, uint64_t ns)
{
    return format_percent(share_of(ns, adviser->judgement->period.window_ns));
}

/* The costliest line for the cause, if it accounts for a good part of `idle_ns`. */
static const char *line_of(const struct report *report, enum cause cause, uint64_t idle_ns)
{
    const struct report_site *site = report_top_site(report, cause);
    return site && share_of(report_site_idle_ns(report, site), idle_ns) >= VERDICT_TELLING_SITE
               ? site->where
               : NULL;
}

static bool waits_are_the_users(const struct report *report)
{
    uint64_t all_ns = 0;
    uint64_t libraries_ns = 0;
    for (size_t i = 0; i < report->site_count; i++) {
        const struct report_site *site = &report->sites[i];
        uint64_t time_ns = report_has_steady(report) ? site->steady_time_ns : site->time_ns;
        /* Printing or formatting a tensor goes through torch/_tensor.py. */
        bool is_users = !site->library[0] || strstr(site->library, "torch/_tensor");
        all_ns += site->cause == CAUSE_SYNC ? time_ns : 0;
        libraries_ns += site->cause == CAUSE_SYNC && !is_users ? time_ns : 0;
    }
    return !report_is_python(report) ||
           (all_ns > 0 && share_of(libraries_ns, all_ns) <= TOLERATED_LIBRARY_WAITS);
}

/* Without the waits, the host's work and the GPU's overlap, so the shorter of the two is gained. */
static void advise_on_waits(const struct adviser *adviser)
{
    const struct report *report = adviser->report;
    const struct report_period *period = &adviser->judgement->period;
    const struct report_copies *uploads = period->copies[DIRECTION_UPLOAD];
    const struct report_copies *reads = &period->copies[DIRECTION_DOWNLOAD][COPY_SMALL];
    /* A large pageable upload waits for its stream, whatever the program asks for. */
    if (period->sync.count + reads->count < FEWEST_REPEATS || !waits_are_the_users(report) ||
        uploads[COPY_STAGED].count + uploads[COPY_PAGEABLE].count >= FEWEST_REPEATS)
        return;
    uint64_t gain_ns = min_u64(period->sync.idle_after_ns, period_host_idle_ns(period));
    offer_make(
        adviser,
        &(struct offer){
            .key = "remove_syncs",
            .gain_ns = gain_ns,
            .where = line_of(report, CAUSE_SYNC, gain_ns),
            .fact = sentence("The loop waits for the GPU, which then sits idle for %s of "
                             "the time while the host catches up.",
                             percent_of_period(adviser, gain_ns).text),
            .change = sentence("Take every %s out of the loop",
                               report_is_python(report) ? ".item(), .cpu() and blocking .to()"
                                                        : "synchronisation and blocking copy"),
        });
}

static void advise_on_collection(const struct adviser *adviser)
{
    const struct report *report = adviser->report;
    uint64_t idle_ns = report_task_idle_ns(report, TASK_COLLECTION);
    const char *where = report->tasks[TASK_COLLECTION].where;
    offer_make(adviser, &(struct offer){
                            .key = "freeze_heap",
                            .gain_ns = idle_ns,
                            .where = where[0] ? where : NULL,
                            .fact = sentence("The GPU sits idle for %s of the time while Python "
                                             "collects garbage.",
                                             percent_of_period(adviser, idle_ns).text),
                            .change = sentence("Call gc.freeze() once, after set-up"),
                        });
}

static void advise_on_allocation(const struct adviser *adviser)
{
    const struct report *report = adviser->report;
    const struct report_period *period = &adviser->judgement->period;
    const struct report_allocations *device = &report->allocations[ALLOC_DEVICE];
    uint64_t idle_ns = period->idle_by_cause[CAUSE_ALLOCATION];
    if (period->frees < FEWEST_REPEATS) /* memory that is never freed cannot be used again */
        return;
    uint64_t cache_mib = 64;
    while (cache_mib <= device->peak_bytes / MIB || cache_mib <= report->options.alloc_cache / MIB)
        cache_mib *= 2;
    bool cache_helps = device->time_ns >= report_all_allocations(report).time_ns / 2;
    struct sentence cache = sentence(", or set FEEDSHIM_ALLOC_CACHE=%" PRIu64 "M", cache_mib);
    offer_make(adviser,
               &(struct offer){
                   .key = "reuse_allocations",
                   .gain_ns = idle_ns,
                   .where = line_of(report, CAUSE_ALLOCATION, idle_ns),
                   .fact = sentence("Memory was allocated and freed %s times, with the GPU idle "
                                    "for %s.",
                                    format_count(period->frees).text, format_time(idle_ns).text),
                   .change = sentence("Allocate before the loop%s", cache_helps ? cache.text : ""),
               });
}

static void advise_on_overlap(const struct adviser *adviser, enum direction direction)
{
    const struct report_period *period = &adviser->judgement->period;
    const struct report_copies *classes = period->copies[direction];
    const char *noun = direction == DIRECTION_UPLOAD ? "upload" : "download";
    uint64_t pageable_ns = classes[COPY_STAGED].idle_ns + classes[COPY_PAGEABLE].idle_ns;
    uint64_t idle_ns = pageable_ns + classes[COPY_PINNED].idle_ns;
    /* A host that is behind with its launches would leave the GPU idle for the copies' time too. */
    uint64_t behind_ns = excess_u64(period_host_idle_ns(period), period->sync.idle_after_ns);
    /* Of the whole run: a host that never waits queues its copies long before they run. */
    const struct report_direction *all = &adviser->report->directions[direction];
    if (report_all_copies(all).count - all->classes[COPY_SMALL].count < FEWEST_REPEATS ||
        behind_ns > idle_ns / 2)
        return;
    /* A copy can hide only behind kernels, and the link is no faster for it. */
    uint64_t busy_ns = period_busy_ns(period);
    uint64_t link_free_ns = excess_u64(period->window_ns, classes[COPY_STAGED].transfer_ns +
                                                              classes[COPY_PINNED].transfer_ns);
    offer_make(
        adviser,
        &(struct offer){
            .key = "overlap_copies",
            .gain_ns = min_u64(min_u64(idle_ns, busy_ns), link_free_ns),
            .is_lower_bound = classes[COPY_PAGEABLE].idle_ns > idle_ns / 2, /* pinned is faster */
            .where =
                line_of(adviser->report,
                        direction == DIRECTION_UPLOAD ? CAUSE_UPLOAD : CAUSE_DOWNLOAD, idle_ns),
            .fact = sentence("The GPU computes for %s of the time, and only %ss for %s.",
                             percent_of_period(adviser, busy_ns).text, noun,
                             percent_of_period(adviser, idle_ns).text),
            .change = sentence("Overlap %ss with kernels, %son a second stream", noun,
                               pageable_ns > idle_ns / 2 ? "with pinned memory " : ""),
        });
}

/* What staging one class of copies with `workers` would take off the idle time. */
static uint64_t staging_gain_ns(const struct adviser *adviser, enum copy_class class,
                                uint64_t workers)
{
    uint64_t gain_ns = 0;
    for (int direction = 0; direction < DIRECTION_COUNT; direction++) {
        const struct report_copies *copies = &adviser->judgement->period.copies[direction][class];
        uint64_t shorter_ns = part_of(
            copies->transfer_ns, saving_staging_gain(adviser->report, direction, copies, workers));
        /* A staged upload runs in the time that the driver's spends queued behind kernels. */
        bool starts_hiding = direction == DIRECTION_UPLOAD && class != COPY_STAGED &&
                             shorter_ns > 0 && adviser->report->options.device_pool_size != 0;
        gain_ns +=
            min_u64(copies->idle_ns, shorter_ns + (starts_hiding ? copies->queue_wait_ns : 0));
    }
    return gain_ns;
}

static void offer_setting(const struct adviser *adviser, const char *key, uint64_t gain_ns,
                          const char *change, const char *reason)
{
    uint64_t idle_ns = period_copy_idle_ns(&adviser->judgement->period);
    offer_make(adviser, &(struct offer){
                            .key = key,
                            .gain_ns = gain_ns,
                            /* The hand-over gains too, by an amount that is not measured. */
                            .is_lower_bound = adviser->report->mode == MODE_OBSERVE &&
                                              report_has_loader_workers(adviser->report),
                            .fact = sentence("Copies keep the GPU idle for %s of the time, and %s.",
                                             percent_of_period(adviser, idle_ns).text, reason),
                            .change = sentence("%s", change),
                        });
}

static void advise_on_settings(const struct adviser *adviser)
{
    const struct report *report = adviser->report;
    const struct report_period *period = &adviser->judgement->period;
    const struct report_options *options = &report->options;

    if (report->mode == MODE_OBSERVE)
        offer_setting(adviser, "set_mode_on", saving_on_copies_ns(report, period),
                      "Set FEEDSHIM_MODE=on", "this run only measured");

    double no_pool =
        share_of(report_passed_bytes(report, PASS_POOL_OFF),
                 report->directions[DIRECTION_UPLOAD].classes[COPY_PAGEABLE].bytes +
                     report->directions[DIRECTION_DOWNLOAD].classes[COPY_PAGEABLE].bytes);
    /* Without a pool no worker has started. */
    uint64_t workers = report->workers ? report->workers : min_u64(options->threads, AMPLE_WORKERS);
    offer_setting(adviser, "raise_pool_size",
                  part_of(staging_gain_ns(adviser, COPY_PAGEABLE, workers), no_pool),
                  "Unset FEEDSHIM_POOL_SIZE", "the pool has no room for them");

    if (options->min_copy != REPORT_UNSET && options->min_copy > MIB)
        offer_setting(adviser, "lower_min_copy", staging_gain_ns(adviser, COPY_SMALL, workers),
                      "Unset FEEDSHIM_MIN_COPY", "the option leaves them to the driver");

    const struct report_copies *staged = &period->copies[DIRECTION_UPLOAD][COPY_STAGED];
    /* If the device pool never allocated anything, its size limit was not the obstacle. */
    double overflow =
        report->own_memory[OWN_STAGING].peak_bytes
            ? share_of(report->engine[ENGINE_STAGING_FULL].bytes,
                       report->directions[DIRECTION_UPLOAD].classes[COPY_STAGED].bytes)
            : 0;
    uint64_t unhidden_ns = options->device_pool_size == 0
                               ? staged->queue_wait_ns
                               : part_of(period_busy_ns(period), overflow);
    offer_setting(adviser, "raise_device_pool_size", min_u64(staged->idle_ns, unhidden_ns),
                  options->device_pool_size == 0
                      ? "Unset FEEDSHIM_DEVICE_POOL_SIZE"
                      : "Raise FEEDSHIM_DEVICE_POOL_SIZE to the size of an upload",
                  "they have no room to run behind kernels");

    if (report->workers < AMPLE_WORKERS / 2)
        offer_setting(adviser, "add_threads", staging_gain_ns(adviser, COPY_STAGED, AMPLE_WORKERS),
                      options->threads == REPORT_UNSET ? "Give the process 9 or more cores"
                                                       : "Set FEEDSHIM_THREADS=8",
                      sentence("have %s", format_counted(report->workers + 1, "thread").text).text);
}

void advice_choose(const struct report *report, struct judgement *judgement)
{
    /* Equal gains keep this order, so the changes that are easiest to make come first. */
    const struct adviser adviser = {report, judgement};
    advise_on_loader(&adviser);
    bool others_set_the_pace =
        judgement->diagnosis.limit == LIMIT_OTHER_RANKS &&
        judgement->diagnosis.idle_ns > period_idle_ns(&judgement->period) / 2;
    if (diagnosis_workers_set_the_pace(report) || others_set_the_pace)
        return;
    advise_on_settings(&adviser);
    advise_on_collection(&adviser);
    advise_on_allocation(&adviser);
    advise_on_waits(&adviser);
    advise_on_overlap(&adviser, DIRECTION_UPLOAD);
    advise_on_overlap(&adviser, DIRECTION_DOWNLOAD);
}
