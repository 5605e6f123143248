#include "report/saving.h"

#include <string.h>

#include "common/clock.h"
#include "common/strbuf.h"
#include "report/format.h"
#include "report/loader_model.h"
#include "report/period.h"
#include "report/schema.h"

/* A model of the copy engine's rate, to estimate the gain for copies that it did not stage. */
#define THREAD_BYTES_PER_S 4.5e9
#define HOST_BYTES_PER_S 40e9 /* more threads add nothing beyond this */
#define LINK_EFFICIENCY 0.8
/* Between PCIe 4 and 5. The estimate depends little on it. */
#define UNKNOWN_LINK_BYTES_PER_S 40e9
#define PAGE_FAULT_SCALING 0.7  /* of a thread's stock rate, when faults are what limits it */
#define NS_PER_STAGED_COPY 50e3 /* waking the workers and filling the pipeline */

#define COSTLY_COPIES 0.05 /* of the period, with the GPU idle */
#define AMPLE_THREADS 4
/* A worker fetches more slowly than the loop would have, which can look like a gain this large. */
#define NOTABLE_FOR_WORKERS 0.2

struct saving {
    double idle_ns, copy_ns;
    double stock_rate, staged_rate;
};

static double ns_to_move(uint64_t bytes, double rate)
{
    return (double)bytes / rate * NS_PER_S;
}

static double modelled_rate(const struct report *report, enum direction direction,
                            const struct report_copies *copies, uint64_t workers)
{
    double thread_rate = THREAD_BYTES_PER_S;
    if (direction == DIRECTION_DOWNLOAD) /* the target often takes page faults */
        thread_rate = min_double(thread_rate, PAGE_FAULT_SCALING * report_rate(copies));
    double link =
        report->link_bytes_per_s ? (double)report->link_bytes_per_s : UNKNOWN_LINK_BYTES_PER_S;
    double host = min_double(thread_rate * ((double)workers + 1), HOST_BYTES_PER_S);
    double peak = min_double(host, LINK_EFFICIENCY * link);
    double ns = ns_to_move(copies->bytes, peak) + NS_PER_STAGED_COPY * (double)copies->count;
    return (double)copies->bytes / ns * NS_PER_S;
}

/* The share of these pageable copies' time that staging them should remove. */
static double staging_gain(const struct report *report, enum direction direction,
                           const struct report_copies *copies, uint64_t workers)
{
    double rate = report_rate(copies);
    if (rate <= 0 || copies->bytes == 0)
        return 0;
    return 1 - min_double(1, rate / modelled_rate(report, direction, copies, workers));
}

static struct saving would_save(const struct report *report, const struct report_period *period,
                                enum direction direction)
{
    const struct report_direction *all = &report->directions[direction];
    const struct report_copies *pageable = &period->copies[direction][COPY_PAGEABLE];
    double eligible =
        min_double(1, share_of(all->passed[PASS_OBSERVE].bytes, all->classes[COPY_PAGEABLE].bytes));
    struct saving saving = {.stock_rate = report_rate(pageable)};
    if (saving.stock_rate <= 0 || eligible <= 0)
        return (struct saving){0};
    double remaining = 1 - staging_gain(report, direction, pageable, report->workers);
    double stock_ns = ns_to_move(pageable->bytes, saving.stock_rate);
    saving.staged_rate = saving.stock_rate / remaining;
    saving.copy_ns = eligible * stock_ns * (1 - remaining);
    /* Device staging would move an upload into the time it now spends queued behind kernels. */
    if (direction == DIRECTION_UPLOAD && report->options.device_pool_size != 0)
        remaining -= min_double(remaining, (double)pageable->queue_wait_ns / stock_ns);
    saving.idle_ns = eligible * (double)pageable->idle_ns * (1 - remaining);
    return saving;
}

static struct saving did_save(const struct report *report, const struct report_period *period,
                              enum direction direction)
{
    const struct report_direction *all = &report->directions[direction];
    const struct report_copies *staged = &period->copies[direction][COPY_STAGED];
    struct saving saving = {.stock_rate = report_stock_rate(all),
                            .staged_rate = report_rate(staged)};
    if (saving.stock_rate <= 0 || saving.staged_rate <= 0)
        return (struct saving){0};
    double stock_ns = ns_to_move(staged->bytes, saving.stock_rate);
    double staged_ns = ns_to_move(staged->bytes, saving.staged_rate);
    /* Without feedshim the GPU would have waited for the copies that it still waits for, and for
     * those that feedshim hid behind kernels; not for those that the program hides itself. */
    double exposed = staged_ns > 0 ? (double)staged->idle_ns / staged_ns : 0;
    if (direction == DIRECTION_UPLOAD)
        exposed +=
            share_of(report->engine[ENGINE_OVERLAPPED].bytes, all->classes[COPY_STAGED].bytes);
    saving.copy_ns = stock_ns - staged_ns;
    saving.idle_ns = min_double(1, exposed) * stock_ns - (double)staged->idle_ns;
    return saving;
}

static struct saving estimate(const struct report *report, const struct report_period *period,
                              enum direction direction)
{
    return (report->mode == MODE_OBSERVE ? would_save : did_save)(report, period, direction);
}

static uint64_t idle_saved_ns(const struct report *report, const struct report_period *period)
{
    return whole_number(estimate(report, period, DIRECTION_UPLOAD).idle_ns +
                        estimate(report, period, DIRECTION_DOWNLOAD).idle_ns);
}

/* Returns false if no copy was, or would be, faster. It gives rates and no factor for the run: a
 * few timed slices miss the driver's rate by a third, and the modelled rate misses by more. */
static bool describe_copies(const struct report *report, struct effect *effect, struct strbuf *out)
{
    bool observing = report->mode == MODE_OBSERVE;
    struct report_period whole = report_whole(report);
    struct saving up = estimate(report, &whole, DIRECTION_UPLOAD);
    struct saving down = estimate(report, &whole, DIRECTION_DOWNLOAD);
    effect->idle_saved_ns = idle_saved_ns(report, &whole);
    effect->copy_saved_ns = whole_number(up.copy_ns + down.copy_ns);
    if (effect->idle_saved_ns == 0 && effect->copy_saved_ns == 0)
        return false;

    struct report_period period = report_judged(report);
    struct saving later_up = estimate(report, &period, DIRECTION_UPLOAD);
    struct saving later_down = estimate(report, &period, DIRECTION_DOWNLOAD);
    bool is_lasting = later_up.copy_ns > 0 || later_down.copy_ns > 0;
    if (is_lasting) {
        up = later_up;
        down = later_down;
    }
    bool is_upload = up.copy_ns >= down.copy_ns;
    const struct saving *most = is_upload ? &up : &down;
    effect->key = observing ? "would_save" : "saved";
    strbuf_print(out, "%s %s%s %s, stock at %s", is_upload ? "Uploads" : "Downloads",
                 is_lasting ? "" : "during start-up ", observing ? "could run at up to" : "ran at",
                 format_rate(most->staged_rate).text, format_rate(most->stock_rate).text);
    strbuf_put(out, " (estimate).");
    return true;
}

/* What added workers gain outweighs the copies, so this replaces what was said of those. */
static void describe_workers(const struct report *report, struct effect *effect, struct strbuf *out)
{
    uint64_t window_ns = report_judged(report).window_ns;
    uint64_t saved_ns = 0;
    for (size_t i = 0; i < report->loader_count; i++) {
        struct loader_model model = loader_model_of(report, &report->loaders[i]);
        uint64_t scripts = model.loader->workers;
        if (model.workers <= scripts)
            continue;
        double step_ns = scripts ? loader_supply_ns(&model, scripts, model.cores)
                                 : model.cpu_ns + model.blocked_ns + model.host_ns;
        saved_ns +=
            excess_u64(whole_number(step_ns * (double)model.totals.batches), model.totals.loop_ns);
    }
    if (share_of(saved_ns, window_ns) < NOTABLE_FOR_WORKERS)
        return;
    effect->key = "saved";
    effect->idle_saved_ns = max_u64(effect->idle_saved_ns, saved_ns);
    effect->speedup = 1 + share_of(saved_ns, window_ns);
    *out = strbuf_start(out->buffer, out->size);
    strbuf_print(out, "With the workers that it added, about %s stock's speed (estimate).",
                 format_factor(effect->speedup).text);
}

static uint64_t blocks_reused(const struct report *report)
{
    uint64_t blocks = 0;
    for (size_t i = 0; i < report->loader_count; i++)
        blocks += report->loaders[i].blocks_reused;
    return blocks;
}

static bool took_shortcuts(const struct report *report)
{
    for (size_t i = 0; i < report->loader_count; i++)
        if (report_took_shortcuts(&report->loaders[i]))
            return true;
    return false;
}

static enum pass_reason commonest_pass(const struct report *report)
{
    enum pass_reason commonest = PASS_NONE;
    uint64_t most = 0;
    for (int reason = 0; reason < PASS_REASON_COUNT; reason++) {
        uint64_t bytes = report_passed_bytes(report, reason);
        if (bytes > most) {
            most = bytes;
            commonest = reason;
        }
    }
    return commonest;
}

static void describe_no_saving(const struct report *report, struct effect *effect,
                               struct strbuf *out)
{
    const struct report_direction *up = &report->directions[DIRECTION_UPLOAD];
    const struct report_direction *down = &report->directions[DIRECTION_DOWNLOAD];
    uint64_t staged = up->classes[COPY_STAGED].bytes + down->classes[COPY_STAGED].bytes;
    bool has_stock_rate =
        report_stock_rate(up->classes[COPY_STAGED].bytes > staged / 2 ? up : down) > 0;
    enum pass_reason reason = commonest_pass(report);
    bool mostly_staged = staged > (reason == PASS_NONE ? 0 : report_passed_bytes(report, reason));
    effect->key = "none";
    if (took_shortcuts(report)) {
        effect->key = "unknown";
        strbuf_put(out, "It took shortcuts in the DataLoader's fetch; that gain is not measured.");
    } else if (mostly_staged && !has_stock_rate) {
        effect->key = "unknown";
        strbuf_put(out,
                   "Copies were staged, but no stock rate was measured: the saving is unknown.");
    } else if (blocks_reused(report) > 0) {
        effect->key = "unknown";
        strbuf_put(
            out,
            "It handed the DataLoader's batches over in reused memory; that gain is not measured.");
    } else if (mostly_staged || reason == PASS_OBSERVE) {
        strbuf_put(
            out, "No saving (estimate): staging, with its set-up, is no faster for these copies.");
    } else if (reason == PASS_NONE) {
        strbuf_put(out, "No copies between host and GPU to speed up.");
    } else if (reason == PASS_SMALL || reason == PASS_PINNED) {
        strbuf_print(out, "No copies to speed up: they are mostly %s.", report_pass_texts[reason]);
    } else {
        strbuf_print(out, "%s %s sped up; the main reason: %s.", staged ? "Little" : "No copy",
                     report->mode == MODE_OBSERVE ? "would be" : "was", report_pass_texts[reason]);
    }
}

/* Whether most bytes went to the driver because staging was no faster. Some are always staged:
 * that is how the engine finds out. */
static bool stepped_aside(const struct report *report)
{
    uint64_t bytes = report_passed_bytes(report, PASS_NO_GAIN);
    return bytes > report->directions[DIRECTION_UPLOAD].classes[COPY_STAGED].bytes +
                       report->directions[DIRECTION_DOWNLOAD].classes[COPY_STAGED].bytes;
}

/* What holds the copies back, or NULL. Only a run without it shows what that costs. */
static const char *obstacle(const struct report *report, const struct effect *effect)
{
    const struct report_options *options = &report->options;
    struct report_period period = report_judged(report);
    const struct report_copies *small = &period.copies[DIRECTION_UPLOAD][COPY_SMALL];
    if (share_of(period_copy_idle_ns(&period), period.window_ns) < COSTLY_COPIES)
        return NULL;
    if (report->mode == MODE_OBSERVE)
        return effect->idle_saved_ns
                   ? "This run only measured: set FEEDSHIM_MODE=on to see the gain."
                   : NULL;
    if (options->min_copy != REPORT_UNSET && share_of(small->bytes, small->count) > (double)MIB)
        return "FEEDSHIM_MIN_COPY leaves large copies to the driver: unset it.";
    if (report->workers + 1 >= AMPLE_THREADS || !period.copies[DIRECTION_UPLOAD][COPY_STAGED].count)
        return NULL;
    return options->threads == REPORT_UNSET
               ? "Copies had few threads, as the process has few cores."
               : "Copies had few threads: raise or unset FEEDSHIM_THREADS.";
}

static const char *caveat(const struct report *report, const struct judgement *judgement)
{
    const struct effect *effect = &judgement->effect;
    const char *in_the_way = obstacle(report, effect);
    if (in_the_way)
        return in_the_way;
    if (took_shortcuts(report) && strcmp(effect->key, "unknown") != 0)
        return "It also took shortcuts in the DataLoader's fetch; their gain is not measured.";
    if (effect->speedup == 0 && effect->copy_saved_ns > 0 && blocks_reused(report) > 0)
        return "It also handed the DataLoader's batches over; the gain in all is not measured.";
    if (judgement->verdict != VERDICT_HOST_BOUND || judgement->diagnosis.loader)
        return "";
    return effect->idle_saved_ns == 0
               ? "The GPU waits for the host: feedshim cannot speed this up."
               : "Most of the rest is host time: feedshim cannot speed this up.";
}

void saving_estimate(const struct report *report, struct judgement *judgement)
{
    struct effect *effect = &judgement->effect;
    struct strbuf out = strbuf_start(effect->text, sizeof effect->text);
    *effect = (struct effect){0};
    if (stepped_aside(report)) {
        effect->key = "stepped_aside";
        strbuf_put(&out, "Stepped aside: staging does not pay on this machine.");
    } else if (!describe_copies(report, effect, &out)) {
        describe_no_saving(report, effect, &out);
    }
    if (judgement->verdict != VERDICT_TOO_SHORT)
        describe_workers(report, effect, &out);
    effect->caveat = caveat(report, judgement);
}
