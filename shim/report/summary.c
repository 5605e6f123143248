#include "report/summary.h"

#include <inttypes.h>
#include <string.h>

#include "common/clock.h"
#include "common/strbuf.h"
#include "common/top_k.h"
#include "report/format.h"
#include "report/period.h"
#include "report/schema.h"

#define SHORTEST_STALL_NS (2 * NS_PER_S)
#define STEPS_IN_A_STALL 3
#define NOTABLE_SHARE 0.02 /* of the period */
#define NOTABLE_HOST_SHARE 0.1
#define SHOWN_FUNCTIONS 3
#define SHOWN_LOADERS 2
#define SITE_BYTES 40
#define LINE_SIZE 512

/* "Linear.forward (torch/nn/modules/linear.py)" without the folders. */
static void put_function(struct strbuf *out, const char *name)
{
    const char *file = strstr(name, " (");
    const char *slash = file ? strrchr(file, '/') : NULL;
    if (slash)
        strbuf_print(out, "%.*s (%s", (int)(file - name), name, slash + 1);
    else
        strbuf_put(out, name);
}

static void put_stall(const struct report *report, bool names_rank, struct summary_sink sink)
{
    const struct report_now *now = &report->now;
    if (report->complete || now->quiet_ns < SHORTEST_STALL_NS ||
        now->quiet_ns / STEPS_IN_A_STALL < report->steady.step_p95_ns)
        return;
    char text[LINE_SIZE];
    struct strbuf out = strbuf_start(text, sizeof text);
    strbuf_put(&out, "The GPU");
    if (names_rank && report->rank != REPORT_UNSET)
        strbuf_print(&out, " of rank %" PRIu64, report->rank);
    strbuf_print(&out, " has had no work for %s", format_time(now->quiet_ns).text);
    for (int cause = 0; cause <= CAUSE_SYNC; cause++)
        if (strcmp(now->state, report_cause_keys[cause]) == 0)
            strbuf_print(&out, ": %s", report_cause_texts[cause]);
    if (now->where[0])
        strbuf_print(&out, " at %s", format_site(now->where, SITE_BYTES).text);
    if (now->function[0]) {
        strbuf_put(&out, ", in ");
        put_function(&out, now->function);
    }
    strbuf_put(&out, ".");
    sink.put(sink.target, "stalled", text);
}

void summary_of_alarms(const struct report *report, const struct report *quietest,
                       struct summary_sink sink)
{
    put_stall(quietest, report->process_count > 1, sink);
    if (!report->stood_down[0])
        return;
    char text[LINE_SIZE];
    struct strbuf out = strbuf_start(text, sizeof text);
    strbuf_print(&out, "stood down at %s, which it cannot follow: later work is missing",
                 format_tail(report->stood_down, SITE_BYTES).text);
    sink.put(sink.target, "cut off", text);
}

static uint64_t idle_in_loaders_ns(const struct judgement *judgement)
{
    const struct report *report = judgement->report;
    uint64_t idle_ns = 0;
    for (size_t i = 0; i < report->loader_count; i++)
        idle_ns += report_loader_judged(report, &report->loaders[i]).idle_ns;
    return min_u64(idle_ns, period_host_idle_ns(&judgement->period));
}

void summary_of_step(const struct judgement *judgement, struct summary_sink sink)
{
    const struct report_period *period = &judgement->period;
    if (period->steps == 0 || judgement->verdict == VERDICT_TOO_SHORT)
        return;
    char text[LINE_SIZE];
    struct strbuf out = strbuf_start(text, sizeof text);
    if (period->step_median_ns > 0)
        strbuf_print(&out, "median %s, p95 %s, ", format_time(period->step_median_ns).text,
                     format_time(period->step_p95_ns).text);
    strbuf_print(&out, "mean %s over %s", format_time(period->window_ns / period->steps).text,
                 format_counted(period->steps, "step").text);
    sink.put(sink.target, "step", text);

    uint64_t loaders_ns = idle_in_loaders_ns(judgement);
    const struct {
        const char *name;
        uint64_t ns;
    } parts[] = {
        {"DataLoader", loaders_ns},
        {"copies", period_copy_idle_ns(period)},
        {"allocation", period->idle_by_cause[CAUSE_ALLOCATION]},
        {"other host time", period_host_idle_ns(period) - loaders_ns},
        {"not sampled", period->unmeasured_ns},
    };
    out = strbuf_start(text, sizeof text);
    strbuf_print(&out, "= GPU %s", format_time(period_busy_ns(period) / period->steps).text);
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++)
        if (share_of(parts[i].ns, period->window_ns) >= NOTABLE_SHARE / 4)
            strbuf_print(&out, " + %s %s", parts[i].name,
                         format_time(parts[i].ns / period->steps).text);
    sink.put(sink.target, "", text);
}

struct ranked {
    uint64_t amount;
    const char *name;
};

struct ranking {
    struct ranked items[SHOWN_FUNCTIONS];
    size_t count;
};

static void rank(struct ranking *ranking, const char *name, uint64_t amount)
{
    struct ranked item = {amount, name};
    ranking->count = top_k_insert(ranking->items, ranking->count, SHOWN_FUNCTIONS, &item,
                                  sizeof item, offsetof(struct ranked, amount));
}

/* Says nothing if no item is a notable share of `whole`. */
static void put_ranking(const struct ranking *ranking, uint64_t whole, const char *label,
                        const char *where, struct summary_sink sink)
{
    char text[LINE_SIZE];
    struct strbuf out = strbuf_start(text, sizeof text);
    if (where)
        strbuf_print(&out, "%s: ", format_site(where, SITE_BYTES).text);
    size_t shown = 0;
    for (; shown < ranking->count; shown++) {
        double share = share_of(ranking->items[shown].amount, whole);
        if (share < NOTABLE_SHARE)
            break;
        strbuf_print(&out, "%s%s ", shown ? "; " : "", format_percent(min_double(share, 1)).text);
        put_function(&out, ranking->items[shown].name);
    }
    if (shown > 0)
        sink.put(sink.target, label, text);
}

static bool names_a_task(const char *name)
{
    for (int task = 0; task < TASK_COUNT; task++)
        if (strcmp(name, report_task_texts[task]) == 0)
            return true;
    return false;
}

/* Tasks have a line of their own. */
static void put_functions_under(const struct judgement *judgement, const char *where,
                                struct summary_sink sink)
{
    const struct report *report = judgement->report;
    struct ranking ranking = {0};
    for (size_t i = 0; i < report->host_function_count; i++) {
        const struct report_host_function *function = &report->host_functions[i];
        if (strcmp(function->where, where) == 0 && !names_a_task(function->name))
            rank(&ranking, function->name, report_function_idle_ns(report, function));
    }
    put_ranking(&ranking, judgement->period.window_ns, "inside", where, sink);
}

static void put_fetch_functions(const struct report_loader *loader, struct summary_sink sink)
{
    struct ranking ranking = {0};
    for (size_t i = 0; i < loader->function_count; i++)
        rank(&ranking, loader->functions[i].name, loader->functions[i].samples);
    put_ranking(&ranking, loader->function_samples, "a fetch", NULL, sink);
}

static void put_tasks(const struct judgement *judgement, struct summary_sink sink)
{
    struct ranking ranking = {0};
    for (int task = 0; task < TASK_COUNT; task++)
        rank(&ranking, report_task_texts[task], report_task_idle_ns(judgement->report, task));
    put_ranking(&ranking, judgement->period.window_ns, "host", NULL, sink);
}

static const struct report_site *top_host_site(const struct report *report)
{
    const struct report_site *waiting = report_top_site(report, CAUSE_HOST_WAITING);
    const struct report_site *running = report_top_site(report, CAUSE_HOST_RUNNING);
    if (!waiting || !running)
        return waiting ? waiting : running;
    return report_site_idle_ns(report, waiting) > report_site_idle_ns(report, running) ? waiting
                                                                                       : running;
}

void summary_of_host(const struct judgement *judgement, struct summary_sink sink)
{
    const struct diagnosis *diagnosis = &judgement->diagnosis;
    uint64_t host_ns = period_host_idle_ns(&judgement->period);
    if (judgement->verdict == VERDICT_TOO_SHORT)
        return;
    bool is_main_cause = diagnosis->idle_ns > host_ns / 2;
    if (diagnosis->limit != LIMIT_NONE)
        sink.put(sink.target, is_main_cause ? "why" : "in part", diagnosis->text);
    /* The functions in which a loop waits for workers tell nothing; the workers' own do. */
    if (diagnosis->loader && diagnosis->loader->workers_used > 0) {
        if (diagnosis->limit != LIMIT_RESTARTS && diagnosis->limit != LIMIT_PINNING &&
            diagnosis->limit != LIMIT_HAND_OVER)
            put_fetch_functions(diagnosis->loader, sink);
        host_ns = is_main_cause ? 0 : host_ns;
    }
    put_tasks(judgement, sink);
    const struct report_site *site = top_host_site(judgement->report);
    if (site && share_of(host_ns, judgement->period.window_ns) >= NOTABLE_HOST_SHARE)
        put_functions_under(judgement, site->where, sink);
}

static void put_shortcuts(const struct report_loader *loader, struct summary_sink sink)
{
    const struct {
        const char *name;
        uint64_t samples;
    } shortcuts[] = {
        {"decoded ahead", loader->decode_ahead},
        {"read ahead", loader->read_ahead},
        {"resize", loader->resize},
        {"crop", loader->crop},
        {"colour", loader->color},
        {"to tensor", loader->to_tensor},
        {"stack", loader->stack},
        {"gather", loader->gather},
    };
    char text[LINE_SIZE];
    struct strbuf out = strbuf_start(text, sizeof text);
    bool has_any = false;
    for (size_t i = 0; i < sizeof shortcuts / sizeof *shortcuts; i++) {
        if (shortcuts[i].samples == 0)
            continue;
        strbuf_print(&out, "%s%s %s",
                     has_any ? ", " : "shortcuts, by share of samples: ", shortcuts[i].name,
                     format_percent(share_of(shortcuts[i].samples, loader->samples)).text);
        has_any = true;
    }
    if (loader->shortcut_off[0])
        strbuf_print(&out, "%s: %s", has_any ? "; others are off" : "no shortcuts",
                     loader->shortcut_off);
    else if (!has_any && loader->samples)
        strbuf_put(&out, "no shortcuts: its fetch makes no call that feedshim can speed up");
    if (text[0])
        sink.put(sink.target, "", text);
}

static void put_loader(const struct report_loader *loader, uint64_t process_count,
                       struct summary_sink sink)
{
    char text[LINE_SIZE];
    struct strbuf out = strbuf_start(text, sizeof text);
    strbuf_print(&out, "%s; %s; waited %s for %s %s", format_site(loader->where, SITE_BYTES).text,
                 format_counted(loader->workers, "worker").text, format_time(loader->wait_ns).text,
                 format_count(loader->batches).text, loader->batches == 1 ? "batch" : "batches");
    if (process_count > 1) /* of which some may not have the loader */
        strbuf_print(&out, " (mean of %" PRIu64 ")", process_count);
    sink.put(sink.target, "loader", text);
    if (loader->workers_used > loader->workers) {
        out = strbuf_start(text, sizeof text);
        strbuf_print(&out, "feedshim ran it with %s; to keep that, set num_workers=%" PRIu64,
                     format_counted(loader->workers_used, "worker").text, loader->workers_used);
        sink.put(sink.target, "", text);
    }
    put_shortcuts(loader, sink);
    if (loader->left_alone[0]) {
        out = strbuf_start(text, sizeof text);
        strbuf_print(&out, "left alone: %s", loader->left_alone);
        sink.put(sink.target, "", text);
    }
}

void summary_of_loaders(const struct report *report, bool shows_any, struct summary_sink sink)
{
    struct waited {
        uint64_t loop_ns;
        const struct report_loader *loader;
    } shown[SHOWN_LOADERS];
    size_t count = 0;
    for (size_t i = 0; i < report->loader_count; i++) {
        const struct report_loader *loader = &report->loaders[i];
        struct waited next = {loader->loop_ns, loader};
        if (shows_any || loader->workers_used > loader->workers || loader->left_alone[0] ||
            report_took_shortcuts(loader) || loader->shortcut_off[0])
            count = top_k_insert(shown, count, SHOWN_LOADERS, &next, sizeof next,
                                 offsetof(struct waited, loop_ns));
    }
    for (size_t i = 0; i < count; i++)
        put_loader(shown[i].loader, report->process_count, sink);
}

void summary_of_period(const struct judgement *judgement, struct summary_sink sink)
{
    const struct report *report = judgement->report;
    const struct report_period *period = &judgement->period;
    char text[LINE_SIZE];
    struct strbuf out = strbuf_start(text, sizeof text);
    if (judgement->verdict == VERDICT_TOO_SHORT || !report_has_steady(report))
        return;
    if (!period->settled)
        strbuf_put(&out, "The run never settled: judge a longer one. ");
    if (share_of(period->start_ns, report->window_ns) >= NOTABLE_SHARE)
        strbuf_print(&out, "The first %s are left out; the whole run is %s idle. ",
                     format_time(period->start_ns).text,
                     format_percent(report_idle_share(report)).text);
    if (out.length == 0)
        return;
    text[out.length - 1] = '\0';
    sink.put(sink.target, "warm-up", text);
}
