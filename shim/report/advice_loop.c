#include "report/advice_loop.h"

#include <inttypes.h>
#include <string.h>

#include "common/numbers.h"
#include "report/format.h"
#include "report/parts.h"
#include "report/period.h"
#include "report/schema.h"

#define FEWEST_REPEATS 8 /* with fewer calls, advice does not assume a loop */
/* If a library also synchronises, removing the user's syncs only moves the wait there. */
#define TOLERATED_LIBRARY_WAITS 0.05

static struct formatted percent_of_period(const struct adviser *adviser, uint64_t ns)
{
    return format_percent(share_of(ns, adviser->judgement->period.window_ns));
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

/* With several GPUs, one may idle only because it waits for another, which sets the pace. */
static uint64_t idle_after_waits_ns(const struct adviser *adviser)
{
    const struct report *report = adviser->report;
    const struct report_period *period = &adviser->judgement->period;
    uint64_t idle_ns = min_u64(period->sync.idle_after_ns, period_host_idle_ns(period));
    for (size_t i = 0; report->device_count > 1 && i < report->device_count; i++) {
        uint64_t busy_ns = excess_u64(report->devices[i].window_ns, report->devices[i].idle_ns);
        double idle_share = share_of(excess_u64(report->window_ns, busy_ns), report->window_ns);
        idle_ns = min_u64(idle_ns, whole_number(idle_share * (double)period->window_ns));
    }
    return idle_ns;
}

/* Whether feedshim itself waits for the GPU in most steps. */
static bool is_paced(const struct report *report)
{
    uint64_t batches = 0;
    for (size_t i = 0; i < report->loader_count; i++)
        batches += report->loaders[i].pin_memory ? report->loaders[i].batches : 0;
    return report->engine[ENGINE_PACED].count > batches / 2;
}

static bool loop_waits(const struct adviser *adviser)
{
    const struct report_period *period = &adviser->judgement->period;
    uint64_t syncs = excess_u64(period->sync.count, adviser->report->engine[ENGINE_PACED].count);
    return syncs + period->copies[DIRECTION_DOWNLOAD][COPY_SMALL].count >= FEWEST_REPEATS;
}

/* Without the waits, the host's work and the GPU's overlap, so the shorter of the two is gained. */
static void advise_on_waits(const struct adviser *adviser)
{
    const struct report *report = adviser->report;
    const struct report_period *period = &adviser->judgement->period;
    const struct report_copies *uploads = period->copies[DIRECTION_UPLOAD];
    /* A large pageable upload waits for its stream, whatever the program asks for. */
    if (!loop_waits(adviser) || !waits_are_the_users(report) ||
        uploads[COPY_STAGED].count + uploads[COPY_PAGEABLE].count >= FEWEST_REPEATS)
        return;
    uint64_t gain_ns = idle_after_waits_ns(adviser);
    advice_offer(
        adviser,
        &(struct offer){
            .key = "remove_syncs",
            /* It would only hide a slow DataLoader, whose own remedy comes first. */
            .likely_ns = adviser->judgement->diagnosis.idle_ns > period_idle_ns(period) / 2
                             ? gain_ns / 3
                             : gain_ns,
            .gain_ns = gain_ns,
            .where = parts_line_of(report, CAUSE_SYNC, gain_ns),
            .fact = sentence("After each of them the GPU runs dry, for %s of the time.",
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
    advice_offer(adviser, &(struct offer){
                              .key = "freeze_heap",
                              .gain_ns = idle_ns,
                              .where = where[0] ? where : NULL,
                              .fact = sentence(
                                  "The GPU waits for Python's garbage collector %s of the time.",
                                  percent_of_period(adviser, idle_ns).text),
                              .change = sentence("Call gc.freeze() once, after set-up"),
                          });
}

static void advise_on_allocation(const struct adviser *adviser)
{
    const struct report *report = adviser->report;
    const struct report_period *period = &adviser->judgement->period;
    const struct report_allocations *device = &report->allocations[ALLOC_DEVICE];
    struct idle_part part = adviser->judgement->parts[PART_ALLOCATION];
    if (period->frees < FEWEST_REPEATS) { /* memory that is never freed cannot be used again */
        struct offer offer = advice_at_most(adviser, "reuse_allocations", part.ns);
        offer.where = part.where;
        offer.change = sentence("Allocate before the loop, in a few large pieces");
        offer.fact = sentence("The GPU waits for new memory %s of the time.",
                              percent_of_period(adviser, part.ns).text);
        advice_offer(adviser, &offer);
        return;
    }
    uint64_t cache_mib = 64;
    while (cache_mib <= device->peak_bytes / MIB || cache_mib <= report->options.alloc_cache / MIB)
        cache_mib *= 2;
    bool cache_helps = device->time_ns >= report_all_allocations(report).time_ns / 2;
    struct sentence cache = sentence(", or set FEEDSHIM_ALLOC_CACHE=%" PRIu64 "M", cache_mib);
    advice_offer(
        adviser,
        &(struct offer){
            .key = "reuse_allocations",
            .gain_ns = part.ns,
            .where = part.where,
            .fact =
                sentence("Memory was allocated and freed %s times, which kept the GPU idle for %s.",
                         format_count(period->frees).text, format_time(part.ns).text),
            .change = sentence("Allocate before the loop%s", cache_helps ? cache.text : ""),
        });
}

static struct sentence overlapping(enum cause cause)
{
    return sentence("Overlap %ss with kernels, on a second stream", report_cause_texts[cause]);
}

/* Only for pinned copies. Pageable memory would have to be pinned first, which may cost a copy in
 * each step: the report cannot tell whether the program uses its buffers again. */
static void advise_on_overlap(const struct adviser *adviser, enum direction direction)
{
    const struct report *report = adviser->report;
    const struct report_period *period = &adviser->judgement->period;
    const struct report_copies *pinned = &period->copies[direction][COPY_PINNED];
    enum cause cause = direction == DIRECTION_UPLOAD ? CAUSE_UPLOAD : CAUSE_DOWNLOAD;
    /* A host that is behind with its launches would leave the GPU idle for the copies' time too. */
    uint64_t behind_ns = excess_u64(period_host_idle_ns(period), period->sync.idle_after_ns);
    /* Counted over the whole run: a host that never waits queues its copies long before they run.
     */
    if (report->directions[direction].classes[COPY_PINNED].count < FEWEST_REPEATS ||
        behind_ns > pinned->idle_ns / 2)
        return;
    /* A copy can hide only behind kernels, and the link is no faster for it. */
    uint64_t busy_ns = period_busy_ns(period);
    uint64_t link_free_ns = excess_u64(period->window_ns, pinned->transfer_ns);
    advice_offer(adviser,
                 &(struct offer){
                     .key = "overlap_copies",
                     .gain_ns = min_u64(min_u64(pinned->idle_ns, busy_ns), link_free_ns),
                     .where = parts_line_of(report, cause, pinned->idle_ns),
                     .fact = sentence("The GPU waits for %ss %s of the time, and runs no kernel.",
                                      report_cause_texts[cause],
                                      percent_of_period(adviser, pinned->idle_ns).text),
                     .change = overlapping(cause),
                 });
}

/* Nothing tells which wait an idle stretch follows, so the gain is that of removing them all. */
static void advise_on_pacing(const struct adviser *adviser)
{
    uint64_t gain_ns = idle_after_waits_ns(adviser);
    advice_offer(
        adviser,
        &(struct offer){
            .key = "overlap_copies",
            .gain_ns = gain_ns,
            .fact = sentence("feedshim hides them by a wait for the GPU. After waits, it runs dry "
                             "for %s of the time.",
                             percent_of_period(adviser, gain_ns).text),
            .change = sentence("%s%s", overlapping(CAUSE_UPLOAD).text,
                               loop_waits(adviser) ? ", and take .item() out of the loop" : ""),
        });
}

static void advise_on_device_pool(const struct adviser *adviser)
{
    const struct report *report = adviser->report;
    const struct report_period *period = &adviser->judgement->period;
    const struct report_copies *staged = &period->copies[DIRECTION_UPLOAD][COPY_STAGED];
    if (report->options.device_pool_size != 0)
        return;
    advice_offer(adviser,
                 &(struct offer){
                     .key = "raise_device_pool_size",
                     .gain_ns = min_u64(staged->idle_ns, staged->queue_wait_ns),
                     .fact = sentence("Uploads wait for kernels %s of the time. With GPU memory of "
                                      "its own, feedshim runs them meanwhile.",
                                      percent_of_period(adviser, staged->queue_wait_ns).text),
                     .change = sentence("Unset FEEDSHIM_DEVICE_POOL_SIZE"),
                 });
}

void advise_on_loop(const struct adviser *adviser)
{
    advise_on_device_pool(adviser);
    advise_on_collection(adviser);
    advise_on_allocation(adviser);
    if (is_paced(adviser->report)) {
        advise_on_pacing(adviser);
    } else {
        advise_on_waits(adviser);
        advise_on_overlap(adviser, DIRECTION_UPLOAD);
    }
    advise_on_overlap(adviser, DIRECTION_DOWNLOAD);
}
