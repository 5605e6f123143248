#include "report/advice.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "common/clock.h"
#include "common/numbers.h"
#include "common/top_k.h"
#include "report/format.h"
#include "report/saving.h"

/* Advice must address this share of the window, and be expected to gain half as much. */
#define WORTHWHILE_SHARE 0.05
/* Advice that addresses this share is given however small its gain. */
#define MAJOR_SHARE 0.25
/* With less host time than this for each launch, the launches themselves are the cost. */
#define LAUNCH_BOUND_NS (100 * NS_PER_US)
#define FEWEST_REPEATS 8 /* with fewer calls, advice does not assume a loop */
#define AMPLE_WORKERS 8

struct adviser {
    const struct report *report;
    struct judgement *judgement;
};

/* What a rule proposes. It becomes advice if its gain is among the largest. */
struct offer {
    const char *key;
    enum cause cause;
    uint64_t idle_ns; /* the idle time that the change addresses; caps gain_ns */
    uint64_t gain_ns;
    const struct report_site *site; /* NULL: use the costliest site for the cause */
    bool is_siteless;               /* no line of the program is to blame */
};

static uint64_t part_of(uint64_t ns, double share)
{
    return whole_number((double)ns * share);
}

static bool explains(const struct report_site *site, const struct offer *offer)
{
    return site && share_of(site->idle_ns, offer->idle_ns) >= VERDICT_TELLING_SITE;
}

static bool is_worthwhile(const struct report *report, uint64_t idle_ns, uint64_t gain_ns)
{
    double addressed = share_of(idle_ns, report->window_ns);
    return gain_ns > 0 && addressed >= WORTHWHILE_SHARE &&
           (share_of(gain_ns, report->window_ns) >= WORTHWHILE_SHARE / 2 ||
            addressed >= MAJOR_SHARE);
}

static const struct report_site *site_for(const struct report *report, const struct offer *offer)
{
    if (offer->is_siteless || offer->site)
        return offer->site;
    const struct report_site *site = report_top_site(report, offer->cause);
    /* .item() waits inside a small download, so its line may be recorded under that cause. */
    if (offer->cause == CAUSE_SYNC && !explains(site, offer))
        site = report_top_site(report, CAUSE_DOWNLOAD);
    /* Before Python 3.13, CPU time is charged to the next line that releases the GIL. That is often
     * a collective, which did not use the time. */
    if (site && site->cause == CAUSE_HOST_RUNNING && strstr(site->library, "torch/distributed/"))
        return NULL;
    return explains(site, offer) ? site : NULL;
}

__attribute__((format(printf, 3, 4))) static void
propose(const struct adviser *adviser, struct offer offer, const char *format, ...)
{
    struct judgement *judgement = adviser->judgement;
    uint64_t gain_ns =
        min_u64(min_u64(offer.gain_ns, offer.idle_ns), report_idle_ns(adviser->report));
    if (!is_worthwhile(adviser->report, offer.idle_ns, gain_ns))
        return;
    struct advice advice = {offer.key, gain_ns, site_for(adviser->report, &offer), ""};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(advice.text, sizeof advice.text, format, arguments);
    va_end(arguments);
    judgement->advice_count =
        top_k_insert(judgement->advice, judgement->advice_count, VERDICT_ADVICE, &advice,
                     sizeof advice, offsetof(struct advice, gain_ns));
}

static struct offer removing(const char *key, enum cause cause, uint64_t idle_ns)
{
    return (struct offer){.key = key, .cause = cause, .idle_ns = idle_ns, .gain_ns = idle_ns};
}

static struct offer siteless(const char *key, uint64_t gain_ns)
{
    return (struct offer){.key = key, .idle_ns = gain_ns, .gain_ns = gain_ns, .is_siteless = true};
}

static uint64_t busy_ns(const struct report *report)
{
    return report->window_ns - min_u64(report->window_ns, report_idle_ns(report));
}

/* CAUSE_HOST_WAITING covers waiting for other ranks and waiting for input, which need different
 * advice. The library that each site had called into tells them apart. */
static void advise_on_waiting(const struct adviser *adviser)
{
    const struct report *report = adviser->report;
    uint64_t waiting = report->idle_by_cause[CAUSE_HOST_WAITING];
    bool has_peers = report->rank != REPORT_UNSET || report->process_count > 1;
    struct offer peers = removing("find_slow_rank", CAUSE_HOST_WAITING, 0);
    struct offer input = peers;
    for (size_t i = 0; has_peers && i < report->site_count; i++) {
        const struct report_site *site = &report->sites[i];
        if (site->cause != CAUSE_HOST_WAITING)
            continue;
        struct offer *offer = report_site_is_collective(site) ? &peers : &input;
        offer->idle_ns += site->idle_ns;
        if (!offer->site || site->idle_ns > offer->site->idle_ns)
            offer->site = site;
    }
    peers.gain_ns = peers.idle_ns = min_u64(peers.idle_ns, waiting);
    propose(adviser, peers,
            "The host waits in backward() or a collective: look for a slow rank or network.");
    input.key = "speed_up_input";
    input.gain_ns = input.idle_ns = waiting - peers.idle_ns;
    propose(adviser, input, "The host is blocked: use more loader workers or faster storage.");
}

static uint64_t longest_pauses_ns(const struct report *report)
{
    uint64_t pauses_ns = 0;
    for (size_t i = 0; i < report->gap_count && i < VERDICT_GAPS; i++)
        if (report->gaps[i].cause == CAUSE_HOST_RUNNING)
            pauses_ns += report->gaps[i].length_ns;
    return pauses_ns;
}

static void advise_on_host(const struct adviser *adviser)
{
    const struct report *report = adviser->report;
    uint64_t waiting = report->idle_by_cause[CAUSE_HOST_WAITING];
    uint64_t running = report->idle_by_cause[CAUSE_HOST_RUNNING];
    const struct report_copies *reads = &report->directions[DIRECTION_DOWNLOAD].classes[COPY_SMALL];

    if (report->sync.count + reads->count >= FEWEST_REPEATS) {
        uint64_t caused = min_u64(report->sync.idle_after_ns, waiting + running) + reads->idle_ns;
        propose(adviser, removing("remove_syncs", CAUSE_SYNC, caused), "Take %s out of the loop.",
                report_is_python(report) ? ".item(), .cpu() and other waits for the GPU"
                                         : "synchronisations and small blocking downloads");
    }
    advise_on_waiting(adviser);
    if (longest_pauses_ns(report) > running / 2)
        propose(adviser, siteless("shorten_pauses", min_u64(longest_pauses_ns(report), running)),
                "Look at the longest gaps: CPU work such as warm-up, compilation or checkpoints.");
    else if (report->launches > running / LAUNCH_BOUND_NS)
        propose(adviser, removing("launch_less", CAUSE_HOST_RUNNING, running),
                "Launch fewer, larger kernels: bigger batches, fusion or CUDA graphs.");
    else
        propose(adviser, removing("move_host_work", CAUSE_HOST_RUNNING, running),
                "Move CPU work out of the loop, into loader workers or onto the GPU.");
}

static void advise_on_allocation(const struct adviser *adviser)
{
    const struct report *report = adviser->report;
    struct report_allocations all = report_all_allocations(report);
    const struct report_allocations *device = &report->allocations[ALLOC_DEVICE];
    struct offer offer =
        removing("reuse_allocations", CAUSE_ALLOCATION, report->idle_by_cause[CAUSE_ALLOCATION]);
    if (device->frees < FEWEST_REPEATS || device->time_ns < all.time_ns / 2) {
        propose(adviser, offer, "Allocate before the loop and reuse the memory (%s, %s).",
                format_counted(all.count, "allocation").text, format_time(all.time_ns).text);
        return;
    }
    uint64_t cache_mib = 64;
    while (cache_mib <= device->peak_bytes / MIB || cache_mib <= report->options.alloc_cache / MIB)
        cache_mib *= 2;
    propose(adviser, offer,
            "Stop allocating in the loop (%s times, %s), or set FEEDSHIM_ALLOC_CACHE=%" PRIu64 "M.",
            format_count(all.count).text, format_time(all.time_ns).text, cache_mib);
}

static void advise_on_copies(const struct adviser *adviser, enum direction direction)
{
    const struct report *report = adviser->report;
    const struct report_copies *classes = report->directions[direction].classes;
    bool is_upload = direction == DIRECTION_UPLOAD;
    enum cause cause = is_upload ? CAUSE_UPLOAD : CAUSE_DOWNLOAD;
    const char *noun = is_upload ? "upload" : "download";

    const struct report_copies *small = &classes[COPY_SMALL];
    if (is_upload && small->count >= FEWEST_REPEATS && small->bytes / small->count < MIB)
        propose(adviser, removing("merge_small_copies", cause, small->idle_ns),
                "Merge small uploads (%s, %s on average) or keep the data on the GPU.",
                format_count(small->count).text, format_bytes(small->bytes / small->count).text);

    uint64_t pageable_ns = classes[COPY_STAGED].idle_ns + classes[COPY_PAGEABLE].idle_ns;
    struct offer offer =
        removing("overlap_copies", cause, pageable_ns + classes[COPY_PINNED].idle_ns);
    offer.gain_ns = busy_ns(report); /* a copy can hide only behind kernels */
    if (classes[COPY_PINNED].idle_ns >= pageable_ns)
        propose(adviser, offer, "Overlap %ss with kernels: issue them on a second stream.", noun);
    else if (is_upload && classes[COPY_STAGED].idle_ns > classes[COPY_PAGEABLE].idle_ns)
        propose(adviser, offer,
                "Overlap uploads with kernels: start the next before waiting for the GPU.");
    else if (report->mode != MODE_OBSERVE)
        propose(adviser, offer, "Overlap %ss with kernels: pinned memory and a second stream.",
                noun);

    offer.key = "copy_less";
    offer.gain_ns = offer.idle_ns / 2;
    propose(adviser, offer, "Halve the bytes you %s: a narrower type, converted on the GPU.", noun);
}

/* What staging one class of copies with `workers` would take off the idle time. */
static uint64_t staging_gain_ns(const struct report *report, enum copy_class class,
                                uint64_t workers)
{
    uint64_t gain_ns = 0;
    for (int direction = 0; direction < DIRECTION_COUNT; direction++) {
        const struct report_copies *copies = &report->directions[direction].classes[class];
        gain_ns +=
            part_of(copies->idle_ns, saving_staging_gain(report, direction, copies, workers));
    }
    return gain_ns;
}

static void advise_on_settings(const struct adviser *adviser)
{
    const struct report *report = adviser->report;
    const struct report_options *options = &report->options;
    const struct report_direction *up = &report->directions[DIRECTION_UPLOAD];
    const struct report_direction *down = &report->directions[DIRECTION_DOWNLOAD];

    if (report->mode == MODE_OBSERVE)
        propose(adviser, siteless("set_mode_on", adviser->judgement->effect.idle_saved_ns),
                "Set FEEDSHIM_MODE=on: this run only measured.");

    double no_pool = share_of(
        report_passed_bytes(report, PASS_POOL_OFF) + report_passed_bytes(report, PASS_POOL_BUSY),
        up->classes[COPY_PAGEABLE].bytes + down->classes[COPY_PAGEABLE].bytes);
    /* Without a pool no worker has started. */
    uint64_t workers = report->workers ? report->workers : min_u64(options->threads, AMPLE_WORKERS);
    propose(adviser,
            siteless("raise_pool_size",
                     part_of(staging_gain_ns(report, COPY_PAGEABLE, workers), no_pool)),
            "Raise FEEDSHIM_POOL_SIZE: large copies found no room in the pool.");

    if (options->min_copy != REPORT_UNSET && options->min_copy > MIB)
        propose(adviser, siteless("lower_min_copy", staging_gain_ns(report, COPY_SMALL, workers)),
                "Unset FEEDSHIM_MIN_COPY: it leaves large copies to the driver.");

    const struct report_copies *staged = &up->classes[COPY_STAGED];
    /* If the device pool never allocated anything, its size limit was not the obstacle. */
    uint64_t overflow_bytes =
        report->own_memory[OWN_STAGING].peak_bytes ? report->engine[ENGINE_STAGING_FULL].bytes : 0;
    uint64_t unhidden_ns = options->device_pool_size == 0
                               ? staged->queue_wait_ns
                               : part_of(busy_ns(report), share_of(overflow_bytes, staged->bytes));
    propose(adviser, siteless("raise_device_pool_size", min_u64(staged->idle_ns, unhidden_ns)),
            "Raise FEEDSHIM_DEVICE_POOL_SIZE, so that uploads can run behind kernels.");

    if (report->workers < AMPLE_WORKERS / 2)
        propose(adviser,
                siteless("add_threads", staging_gain_ns(report, COPY_STAGED, AMPLE_WORKERS)),
                "%s: copies had %s.",
                options->threads == REPORT_UNSET ? "Give the process more CPU cores"
                                                 : "Raise or unset FEEDSHIM_THREADS",
                format_counted(report->workers + 1, "thread").text);
}

void advice_choose(const struct report *report, struct judgement *judgement)
{
    /* Equal gains keep this order, so the changes that are easiest to make come first. */
    const struct adviser adviser = {report, judgement};
    advise_on_settings(&adviser);
    advise_on_allocation(&adviser);
    advise_on_host(&adviser);
    advise_on_copies(&adviser, DIRECTION_UPLOAD);
    advise_on_copies(&adviser, DIRECTION_DOWNLOAD);
}
