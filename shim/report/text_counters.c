#include "report/text_counters.h"

#include <inttypes.h>

#include "report/format.h"
#include "report/judgement.h"
#include "report/period.h"
#include "report/schema.h"

#define SPARKLINE_COLUMNS 60
#define COPIES_ROW "%10s %10s %8s %11s %11s %10s %11s"

void section_sparkline(struct screen *screen, const struct report *report, unsigned columns)
{
    screen_print(screen, "|");
    for (unsigned column = 0; column < columns; column++) {
        double share = 0;
        for (int cause = 0; cause < CAUSE_COUNT; cause++)
            share += report_slice_share(report, cause, column, columns);
        screen_print(screen, "%c", format_idle_mark(share));
    }
    screen_print(screen, "|");
}

static void print_gaps(struct screen *screen, const struct report *report)
{
    if (report->gap_count == 0)
        return;
    screen_label(screen, "gaps");
    for (size_t i = 0; i < report->gap_count && i < VERDICT_GAPS; i++) {
        const struct report_gap *gap = &report->gaps[i];
        bool repeats = i > 0 && gap->cause == gap[-1].cause;
        screen_item(screen, "%s%s%s at %s", repeats ? "" : report_cause_texts[gap->cause],
                    repeats ? "" : " ", format_time(gap->length_ns).text,
                    format_time(gap->start_ns).text);
    }
    screen_end_line(screen);
}

static void print_devices(struct screen *screen, const struct report *report)
{
    if (report->device_count < 2)
        return;
    screen_label(screen, "GPUs");
    screen_print(screen, "idle ");
    for (size_t i = 0; i < report->device_count; i++) {
        const struct report_device *device = &report->devices[i];
        screen_item(screen, "#%" PRIu64 " %s", device->ordinal,
                    format_percent(share_of(device->idle_ns, device->window_ns)).text);
    }
    screen_end_line(screen);
}

void section_timeline(struct screen *screen, const struct report *report)
{
    screen_label(screen, "timeline");
    section_sparkline(screen, report, SPARKLINE_COLUMNS);
    screen_print(screen, "  _ busy  # idle");
    screen_end_line(screen);
    print_gaps(screen, report);
    print_devices(screen, report);
}

static const char *const direction_labels[] = {"uploads", "downloads"};

static void print_direction(struct screen *screen, const struct report *report,
                            enum direction direction)
{
    const struct report_direction *copies = &report->directions[direction];
    struct report_copies all = report_all_copies(copies);
    if (all.count == 0)
        return;
    screen_label(screen, direction_labels[direction]);
    screen_print(screen, COPIES_ROW, format_count(all.count).text, format_bytes(all.bytes).text,
                 format_percent(share_of(copies->classes[COPY_STAGED].bytes, all.bytes)).text,
                 format_rate(report_rate(&all)).text, format_rate(report_stock_rate(copies)).text,
                 format_time(all.transfer_ns).text, format_time(all.queue_wait_ns).text);
    screen_end_line(screen);
}

/* Why copies were left to the driver. Most bytes first, as the line may not hold every reason. */
static void print_passed(struct screen *screen, const struct report *report)
{
    uint64_t counts[PASS_REASON_COUNT];
    for (int reason = 0; reason < PASS_REASON_COUNT; reason++)
        counts[reason] = report->directions[DIRECTION_UPLOAD].passed[reason].count +
                         report->directions[DIRECTION_DOWNLOAD].passed[reason].count;
    for (;;) {
        int most = -1;
        for (int reason = 0; reason < PASS_REASON_COUNT; reason++)
            if (counts[reason] > 0 && (most < 0 || report_passed_bytes(report, reason) >
                                                       report_passed_bytes(report, most)))
                most = reason;
        if (most < 0)
            break;
        if (screen->column == 0)
            screen_label(screen, "passed");
        screen_item(screen, "%s: %s (%s)", report_pass_texts[most], format_count(counts[most]).text,
                    format_bytes(report_passed_bytes(report, most)).text);
        counts[most] = 0;
    }
    if (screen->column > 0)
        screen_end_line(screen);
}

static void print_engine(struct screen *screen, const struct report *report)
{
    static const char *const texts[ENGINE_EVENT_COUNT] = {
        [ENGINE_OVERLAPPED] = "uploaded beside queued work",
        [ENGINE_STAGING_FULL] = "too much to overlap",
        [ENGINE_READ_DEFERRED] = "held for queued work",
        [ENGINE_AHEAD] = "uploaded ahead",
        [ENGINE_AHEAD_WASTED] = "uploaded ahead in vain",
        [ENGINE_PACED] = "after a wait for the GPU",
        [ENGINE_RETURNED_EARLY] = "returned early",
        [ENGINE_PITCHED] = "pitched",
        [ENGINE_ALIASED] = "of loader batches",
        [ENGINE_SHARED_MEMCPY] = "in threaded memcpy",
        [ENGINE_ALLOC_CACHE_HIT] = "from the allocation cache",
    };
    for (int event = 0; event < ENGINE_EVENT_COUNT; event++) {
        if (report->engine[event].count == 0 || !texts[event])
            continue;
        if (screen->column == 0)
            screen_label(screen, "engine");
        screen_item(screen, "%s %s", format_bytes(report->engine[event].bytes).text, texts[event]);
    }
    if (screen->column > 0)
        screen_end_line(screen);
}

void section_copies(struct screen *screen, const struct report *report)
{
    if (report_all_copies(&report->directions[DIRECTION_UPLOAD]).count > 0 ||
        report_all_copies(&report->directions[DIRECTION_DOWNLOAD]).count > 0) {
        screen_pad(screen, SCREEN_INDENT);
        screen_style(screen, STYLE_LABEL);
        screen_print(screen, COPIES_ROW, "count", "bytes", "sped up", "rate", "driver's",
                     "transfer", "queue wait");
        screen_style(screen, STYLE_PLAIN);
        screen_end_line(screen);
    }
    print_direction(screen, report, DIRECTION_UPLOAD);
    print_direction(screen, report, DIRECTION_DOWNLOAD);
    print_passed(screen, report);
    print_engine(screen, report);
}

static void print_sync(struct screen *screen, const struct report *report)
{
    /* .item() does its waiting in the download, not in the synchronisation after it. */
    const struct report_copies *reads = &report->directions[DIRECTION_DOWNLOAD].classes[COPY_SMALL];
    uint64_t count = report->sync.count + reads->count;
    if (count == 0)
        return;
    screen_label(screen, "sync");
    screen_item(screen, "%s blocked in %s",
                format_time(report->sync.blocked_ns + reads->queue_wait_ns).text,
                format_counted(count, "call").text);
    const struct report_site *site = report_top_site(report, CAUSE_SYNC);
    if (report->sync.idle_after_ns > 0)
        screen_item(screen, "caused %s idle", format_time(report->sync.idle_after_ns).text);
    if (site)
        screen_item(screen, "most at %s", format_site(site->where, 24).text);
    screen_end_line(screen);
}

static void print_allocations(struct screen *screen, const struct report *report)
{
    struct report_allocations all = report_all_allocations(report);
    const struct report_allocations *pinned = &report->allocations[ALLOC_PINNED];
    if (all.count == 0)
        return;
    screen_label(screen, "memory");
    screen_item(screen, "%s and %s took %s", format_counted(all.count, "allocation").text,
                format_counted(all.frees, "free").text, format_time(all.time_ns).text);
    screen_item(screen, "peak %s", format_bytes(all.peak_bytes - pinned->peak_bytes).text);
    screen_item(screen, "live %s", format_bytes(all.live_bytes - pinned->live_bytes).text);
    if (pinned->count > 0)
        screen_item(screen, "pinned %s", format_bytes(pinned->peak_bytes).text);
    screen_end_line(screen);
}

static void print_own_memory(struct screen *screen, const struct report *report)
{
    static const char *const texts[OWN_MEMORY_COUNT] = {
        [OWN_PINNED] = "pinned",
        [OWN_STAGING] = "on the GPU",
        [OWN_ALLOC_CACHE] = "cached",
    };
    for (int kind = 0; kind < OWN_MEMORY_COUNT; kind++) {
        if (report->own_memory[kind].peak_bytes == 0 || !texts[kind])
            continue;
        if (screen->column == 0) {
            screen_label(screen, "own use");
            screen_item(screen, "%s", format_counted(report->workers, "copy thread").text);
        }
        screen_item(screen, "%s %s", format_bytes(report->own_memory[kind].peak_bytes).text,
                    texts[kind]);
    }
    if (screen->column > 0)
        screen_end_line(screen);
}

void section_calls(struct screen *screen, const struct report *report)
{
    print_sync(screen, report);
    print_allocations(screen, report);
    print_own_memory(screen, report);
}

void section_run(struct screen *screen, const struct report *report)
{
    screen_label(screen, "run");
    screen_item(screen, "mode %s", report_mode_keys[report->mode]);
    if (report->window_ns > 0)
        screen_item(screen, "start-up %s, not counted as idle",
                    format_time(report->startup_ns).text);
    if (report->unmeasured_ns > report->window_ns / 100)
        screen_item(screen, "%s not sampled", format_time(report->unmeasured_ns).text);
    screen_item(screen, "%s launch%s", format_count(report->launches).text,
                report->launches == 1 ? "" : "es");
    screen_end_line(screen);
}
