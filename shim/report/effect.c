#include "report/effect.h"

#include <string.h>

#include "common/strbuf.h"
#include "report/format.h"
#include "report/period.h"
#include "report/saving.h"
#include "report/schema.h"
#include "report/sentence.h"

#define COSTLY_COPIES 0.05  /* of the period, with the GPU idle */
#define NOTABLE_SAVING 0.03 /* of the period */
#define NOTABLE_AHEAD 0.1   /* of the staged uploads' bytes */
#define AMPLE_THREADS 4

/* What became of the copies. `key` is the effect's, unless a loader has more to tell. */
struct copies_outcome {
    const char *key;
    bool is_notable; /* worth a sentence beside those on loaders */
    struct sentence words;
};

/* It gives rates and no factor for the run: a few timed slices miss the driver's rate by a third,
 * and the modelled rate misses by more. */
static struct copies_outcome faster_copies(const struct report *report, struct saving up,
                                           struct saving down)
{
    struct report_period period = report_judged(report);
    struct saving later_up = saving_of_copies(report, &period, DIRECTION_UPLOAD);
    struct saving later_down = saving_of_copies(report, &period, DIRECTION_DOWNLOAD);
    bool is_lasting = later_up.copy_ns > 0 || later_down.copy_ns > 0;
    if (is_lasting) {
        up = later_up;
        down = later_down;
    }
    enum direction direction = up.copy_ns >= down.copy_ns ? DIRECTION_UPLOAD : DIRECTION_DOWNLOAD;
    const struct saving *most = direction == DIRECTION_UPLOAD ? &up : &down;
    const char *noun = direction == DIRECTION_UPLOAD ? "upload" : "download";
    const char *when = is_lasting ? "" : " at the start";
    if (report->mode == MODE_OBSERVE)
        return (struct copies_outcome){
            "would_save", true,
            sentence("The driver's %ss%s ran at %s; feedshim could reach up to %s (estimate).",
                     noun, when, format_rate(most->stock_rate).text,
                     format_rate(most->staged_rate).text)};
    const struct report_copies *staged = &report->directions[direction].classes[COPY_STAGED];
    return (struct copies_outcome){
        "saved", is_lasting && most->copy_ns > NOTABLE_SAVING * (double)period.window_ns,
        sentence("Ran %s%s (%s) at %s; the driver alone reached %s.",
                 format_counted(staged->count, noun).text, when, format_bytes(staged->bytes).text,
                 format_rate(most->staged_rate).text, format_rate(most->stock_rate).text)};
}

static uint64_t class_bytes(const struct report *report, enum copy_class class)
{
    return report->directions[DIRECTION_UPLOAD].classes[class].bytes +
           report->directions[DIRECTION_DOWNLOAD].classes[class].bytes;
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

static struct copies_outcome copies_no_faster(const struct report *report)
{
    const struct report_direction *up = &report->directions[DIRECTION_UPLOAD];
    const struct report_direction *down = &report->directions[DIRECTION_DOWNLOAD];
    uint64_t staged = class_bytes(report, COPY_STAGED);
    const struct report_direction *most = up->classes[COPY_STAGED].bytes > staged / 2 ? up : down;
    enum pass_reason reason = commonest_pass(report);
    bool mostly_staged = staged > (reason == PASS_NONE ? 0 : report_passed_bytes(report, reason));
    struct copies_outcome outcome = {.key = "none"};
    if (mostly_staged && report_stock_rate(most) <= 0) {
        outcome.key = "unknown";
        outcome.words = sentence("Copied %s at %s; the driver alone was not timed.",
                                 format_bytes(most->classes[COPY_STAGED].bytes).text,
                                 format_rate(report_rate(&most->classes[COPY_STAGED])).text);
    } else if (mostly_staged || reason == PASS_OBSERVE) {
        outcome.words = sentence("It %s no faster than the driver for these copies.",
                                 mostly_staged ? "was" : "would be");
    } else if (reason == PASS_NONE) {
        outcome.words = sentence("There were no copies between CPU and GPU to speed up.");
    } else if (reason == PASS_SMALL || reason == PASS_PINNED) {
        outcome.words = sentence("There were no copies to speed up: they are mostly %s.",
                                 report_pass_texts[reason]);
    } else {
        outcome.words = sentence("%s copies were left to the driver; the main reason: %s.",
                                 staged ? "Most" : "All", report_pass_texts[reason]);
    }
    return outcome;
}

/* Whether most bytes went to the driver because staging was no faster. Some are always staged:
 * that is how the engine finds out. */
static bool stepped_aside(const struct report *report)
{
    return report_passed_bytes(report, PASS_NO_GAIN) > class_bytes(report, COPY_STAGED);
}

static struct copies_outcome describe_pageable(const struct report *report, struct effect *effect)
{
    if (stepped_aside(report))
        return (struct copies_outcome){
            "stepped_aside", false,
            sentence("Copies were left to the driver, which was as fast for them.")};
    struct report_period whole = report_whole(report);
    struct saving up = saving_of_copies(report, &whole, DIRECTION_UPLOAD);
    struct saving down = saving_of_copies(report, &whole, DIRECTION_DOWNLOAD);
    effect->idle_saved_ns = whole_number(up.idle_ns + down.idle_ns);
    effect->copy_saved_ns = whole_number(up.copy_ns + down.copy_ns);
    return effect->idle_saved_ns || effect->copy_saved_ns ? faster_copies(report, up, down)
                                                          : copies_no_faster(report);
}

static struct copies_outcome describe_copies(const struct report *report, struct effect *effect)
{
    /* The loop's call for such an upload only copies within the GPU, so its rate says nothing. */
    const struct report_copies *uploads = report->directions[DIRECTION_UPLOAD].classes;
    uint64_t ahead = report->engine[ENGINE_AHEAD].bytes;
    if (share_of(ahead, max_u64(1, uploads[COPY_STAGED].bytes)) > NOTABLE_AHEAD)
        return (struct copies_outcome){
            "unknown", true, sentence("Uploaded %s ahead of the loop.", format_bytes(ahead).text)};
    struct copies_outcome pageable = describe_pageable(report, effect);
    uint64_t shared = report->engine[ENGINE_SHARED_MEMCPY].bytes;
    uint64_t pageable_bytes = class_bytes(report, COPY_STAGED) + class_bytes(report, COPY_PAGEABLE);
    if (pageable.is_notable || pageable_bytes >= shared)
        return pageable;
    /* Pinned memory is never staged, and no rate of the driver's is known for it. */
    return (struct copies_outcome){
        "unknown", true,
        sentence("Copied %s to or from pinned memory on several threads.",
                 format_bytes(shared).text)};
}

static void put_sentence(struct strbuf *out, struct sentence words)
{
    strbuf_print(out, "%s%s", out->length ? " " : "", words.text);
}

/* Returns whether any batch came in memory that was used again. */
static bool describe_hand_over(const struct report *report, struct strbuf *out)
{
    struct report_loader all = {0};
    for (size_t i = 0; i < report->loader_count; i++) {
        const struct report_loader *loader = &report->loaders[i];
        all.handed_over += loader->handed_over;
        all.blocks_made += loader->blocks_made;
        all.blocks_reused += loader->blocks_reused;
        all.pinned_bytes += loader->pinned_bytes;
        all.pin_ns += loader->pinned_bytes ? loader->pin_ns : 0;
    }
    if (all.blocks_reused == 0)
        return false;
    struct sentence pinning =
        sentence(", and pinned %s at %s", format_bytes(all.pinned_bytes).text,
                 format_rate(share_of(all.pinned_bytes, all.pin_ns) * 1e9).text);
    put_sentence(
        out,
        sentence(
            "Delivered %s, %s in reused memory%s.", format_batches(all.handed_over).text,
            format_percent(share_of(all.blocks_reused, all.blocks_reused + all.blocks_made)).text,
            all.pinned_bytes && all.pin_ns ? pinning.text : ""));
    return true;
}

static uint64_t count_shortcut_samples(const struct report *report)
{
    uint64_t samples = 0;
    for (size_t i = 0; i < report->loader_count; i++)
        samples += report_shortcut_samples(&report->loaders[i]);
    return samples;
}

/* Returns whether there were any. */
static bool describe_shortcuts(const struct report *report, struct strbuf *out)
{
    uint64_t samples = count_shortcut_samples(report);
    uint64_t ahead_ns = 0;
    for (size_t i = 0; i < report->loader_count; i++)
        ahead_ns += report->loaders[i].ahead_cpu_ns;
    struct sentence ahead =
        sentence(", with %s of work on its threads", format_time(ahead_ns).text);
    if (samples > 0)
        put_sentence(out,
                     sentence("Took shortcuts in fetching %s%s.",
                              format_counted(samples, "sample").text, ahead_ns ? ahead.text : ""));
    return samples > 0;
}

/* What holds the copies back, or nothing. Only a run without it shows what that costs. */
static const char *obstacle(const struct report *report, const struct effect *effect)
{
    const struct report_options *options = &report->options;
    struct report_period period = report_judged(report);
    const struct report_copies *small = &period.copies[DIRECTION_UPLOAD][COPY_SMALL];
    if (share_of(period_copy_idle_ns(&period), period.window_ns) < COSTLY_COPIES)
        return "";
    if (report->mode == MODE_OBSERVE)
        return effect->idle_saved_ns
                   ? "This run only measured: set FEEDSHIM_MODE=on to see the gain."
                   : "";
    if (options->min_copy != REPORT_UNSET && share_of(small->bytes, small->count) > (double)MIB)
        return "FEEDSHIM_MIN_COPY leaves large copies to the driver: unset it.";
    if (report->workers + 1 >= AMPLE_THREADS || !period.copies[DIRECTION_UPLOAD][COPY_STAGED].count)
        return "";
    return options->threads == REPORT_UNSET
               ? "Copies had few threads, as the process has few cores."
               : "Copies had few threads: raise or unset FEEDSHIM_THREADS.";
}

void effect_describe(const struct report *report, struct judgement *judgement)
{
    struct effect *effect = &judgement->effect;
    *effect = (struct effect){0};
    struct strbuf out = strbuf_start(effect->text, sizeof effect->text);
    struct copies_outcome copies = describe_copies(report, effect);
    effect->key = copies.key;
    uint64_t workers_ns =
        judgement->verdict == VERDICT_TOO_SHORT ? 0 : saving_of_workers_ns(report);
    if (workers_ns > 0) { /* that outweighs the rest */
        effect->key = "saved";
        effect->idle_saved_ns = max_u64(effect->idle_saved_ns, workers_ns);
        effect->speedup = 1 + share_of(workers_ns, report_judged(report).window_ns);
        /* The estimate starts from fetches that the shortcuts have made shorter already. */
        put_sentence(
            &out,
            sentence(
                "With added workers, the run is about %s as fast as without feedshim (estimate%s).",
                format_factor(effect->speedup).text,
                count_shortcut_samples(report) ? ", without the shortcuts' gain" : ""));
    } else {
        bool has_helped = describe_shortcuts(report, &out);
        has_helped |= describe_hand_over(report, &out);
        if (has_helped && strcmp(effect->key, "none") == 0)
            effect->key = "unknown";
    }
    if (out.length == 0 || (copies.is_notable && workers_ns == 0))
        put_sentence(&out, copies.words);
    effect->caveat = obstacle(report, effect);
}
