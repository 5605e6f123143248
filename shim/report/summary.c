#include "report/summary.h"

#include <inttypes.h>
#include <string.h>

#include "common/clock.h"
#include "common/strbuf.h"
#include "common/top_k.h"
#include "report/advice_parts.h"
#include "report/format.h"
#include "report/parts.h"
#include "report/period.h"
#include "report/schema.h"
#include "report/screen.h"

#define SHORTEST_STALL_NS (2 * NS_PER_S)
#define STEPS_IN_A_STALL 3
#define NOTABLE_SHARE 0.02 /* of the period */
#define NOTABLE_HOST_SHARE 0.1
#define SHOWN_FUNCTIONS 3
#define SHORT_LOOPS 2
#define SHORTEST_LOAD_NS (100 * NS_PER_MS)
#define LINE_SIZE 512

/* "Linear.forward (torch/nn/modules/linear.py)" without the folders. */
static struct sentence function_name(const char *name)
{
    const char *file = strstr(name, " (");
    const char *slash = file ? strrchr(file, '/') : NULL;
    return slash ? sentence("%.*s (%s", (int)(file - name), name, slash + 1) : sentence("%s", name);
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
        strbuf_print(&out, " at %s", format_site(now->where, FORMAT_SITE_BYTES).text);
    if (now->function[0])
        strbuf_print(&out, ", in %s", function_name(now->function).text);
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
    strbuf_print(&out, "feedshim stood down at %s, which it cannot follow: later work is missing",
                 format_tail(report->stood_down, FORMAT_SITE_BYTES).text);
    sink.put(sink.target, "cut off", text);
}

struct sentence summary_step_times(const struct mean_step *step)
{
    struct sentence spread = sentence("median %s, p95 %s, ", format_time(step->median_ns).text,
                                      format_time(step->p95_ns).text);
    return sentence("%smean %s over %s", step->median_ns ? spread.text : "",
                    format_time(step->mean_ns).text, format_counted(step->count, "step").text);
}

static void put_step(const struct report *report, const struct mean_step *step, bool is_named,
                     struct summary_sink sink)
{
    struct sentence name = sentence("%s: ", steps_loop_name(report, step->loader).text);
    sink.put(sink.target, "step",
             sentence("%s%s", is_named ? name.text : "", summary_step_times(step).text).text);
    char text[LINE_SIZE];
    struct strbuf out = strbuf_start(text, sizeof text);
    for (int part = 0; part < STEP_PART_COUNT; part++)
        if (part == STEP_GPU || share_of(step->parts_ns[part], step->mean_ns) >= NOTABLE_SHARE / 4)
            strbuf_print(&out, "%s%s %s", part == STEP_GPU ? "= " : " + ", step_part_texts[part],
                         format_time(step->parts_ns[part]).text);
    sink.put(sink.target, "", text);
}

void summary_of_steps(const struct judgement *judgement, bool full, struct summary_sink sink)
{
    struct mean_step steps[STEPS_SHOWN_LOOPS];
    size_t count = steps_of_loops(judgement->report, steps);
    if (count == 0 || judgement->verdict == VERDICT_TOO_SHORT)
        return;
    uint64_t outside_ns = judgement->period.window_ns;
    for (size_t i = 0; i < count; i++) {
        if (full || i < SHORT_LOOPS) {
            put_step(judgement->report, &steps[i], count > 1, sink);
            outside_ns = excess_u64(outside_ns, steps[i].loop_ns);
        }
    }
    double share = share_of(outside_ns, judgement->period.window_ns);
    if (share >= NOTABLE_HOST_SHARE)
        sink.put(sink.target, "",
                 sentence("%s of the time is outside %s.", format_percent(share).text,
                          count > 1 ? "these loops" : "this loop")
                     .text);
}

void summary_of_load(const struct judgement *judgement, struct summary_sink sink)
{
    const struct report *report = judgement->report;
    const struct report_model_load *load = &report->model_load;
    /* From the load's start or the first kernel, whichever came first, to the last GPU work. */
    uint64_t start_ns = min_u64(excess_u64(load->end_ns, load->time_ns), report->startup_ns);
    uint64_t end_ns =
        max_u64(load->end_ns, report->window_ns ? report->startup_ns + report->window_ns : 0);
    if (load->time_ns < SHORTEST_LOAD_NS || load->time_ns <= (end_ns - start_ns) / 2 ||
        judgement->parts[PART_MODEL_LOAD].ns > 0) /* then the advice says it */
        return;
    sink.put(sink.target, "load",
             sentence("The run mostly loads a model: %s. %s.",
                      advice_load_figures(load->bytes, load->time_ns, load->copy_ns).text,
                      advice_load_remedy(report, load->time_ns, load->copy_ns))
                 .text);
}

struct ranked {
    uint64_t amount;
    const char *name;
};

struct ranking {
    struct ranked items[SHOWN_FUNCTIONS];
    size_t count;
    size_t room; /* in bytes, for the items after the first */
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
        strbuf_print(&out, "%s: ", format_site(where, FORMAT_SITE_BYTES).text);
    size_t shown = 0;
    for (; shown < ranking->count; shown++) {
        double share = share_of(ranking->items[shown].amount, whole);
        struct sentence item =
            sentence("%s%s %s", shown ? "; " : "", format_percent(min_double(share, 1)).text,
                     function_name(ranking->items[shown].name).text);
        if (share < NOTABLE_SHARE || (shown && out.length + strlen(item.text) > ranking->room))
            break;
        strbuf_put(&out, item.text);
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

static void put_functions_under(const struct judgement *judgement, const char *where, size_t room,
                                struct summary_sink sink)
{
    const struct report *report = judgement->report;
    struct ranking ranking = {.room = room};
    for (size_t i = 0; i < report->host_function_count; i++) {
        const struct report_host_function *function = &report->host_functions[i];
        if (strcmp(function->where, where) == 0 && !names_a_task(function->name))
            rank(&ranking, function->name, report_function_idle_ns(report, function));
    }
    put_ranking(&ranking, judgement->period.window_ns, "inside", where, sink);
}

static void put_fetch_functions(const struct report_loader *loader, size_t room,
                                struct summary_sink sink)
{
    struct ranking ranking = {.room = room};
    for (size_t i = 0; i < loader->function_count; i++)
        rank(&ranking, loader->functions[i].name, loader->functions[i].samples);
    put_ranking(&ranking, loader->function_samples, "a fetch", NULL, sink);
}

static void put_tasks(const struct judgement *judgement, struct summary_sink sink)
{
    struct ranking ranking = {.room = LINE_SIZE};
    for (int task = 0; task < TASK_COUNT; task++)
        rank(&ranking, report_task_texts[task], report_task_idle_ns(judgement->report, task));
    put_ranking(&ranking, judgement->period.window_ns, "host", NULL, sink);
}

static bool is_in_fetches(enum limit limit)
{
    return limit == LIMIT_FEW_WORKERS || limit == LIMIT_NO_CORE || limit == LIMIT_STORAGE ||
           limit == LIMIT_IDLE_WORKERS || limit == LIMIT_SLOW_SAMPLES || limit == LIMIT_LOADER;
}

static const char *top_host_line(const struct report *report)
{
    struct report_period period = report_judged(report);
    const uint64_t *idle_ns = period.idle_by_cause;
    enum cause cause = idle_ns[CAUSE_HOST_WAITING] > idle_ns[CAUSE_HOST_RUNNING]
                           ? CAUSE_HOST_WAITING
                           : CAUSE_HOST_RUNNING;
    return parts_line_of(report, cause, idle_ns[cause]);
}

/* The line whose functions explain most of the host's idle time, or NULL. Those in which a loop
 * waits for workers tell nothing. */
static const char *line_to_open(const struct judgement *judgement)
{
    const struct report *report = judgement->report;
    const struct report_loader *loader = judgement->diagnosis.loader;
    enum part part = parts_largest(judgement, PART_LAUNCHES, PART_BLOCKED);
    uint64_t idle_ns = judgement->parts[part].ns;
    if (loader && judgement->diagnosis.idle_ns > idle_ns)
        return loader->workers_used ? NULL : top_host_line(report);
    if (share_of(idle_ns, judgement->period.window_ns) < NOTABLE_HOST_SHARE)
        return NULL;
    return part == PART_LAUNCHES ? top_host_line(report) : judgement->parts[part].where;
}

void summary_of_host(const struct judgement *judgement, bool full, struct summary_sink sink)
{
    const struct diagnosis *diagnosis = &judgement->diagnosis;
    size_t room = full ? LINE_SIZE : SCREEN_COLUMNS - SCREEN_INDENT;
    if (judgement->verdict == VERDICT_TOO_SHORT)
        return;
    bool is_main_cause = diagnosis->idle_ns > period_idle_ns(&judgement->period) / 2;
    if (diagnosis->limit != LIMIT_NONE)
        sink.put(sink.target, is_main_cause ? "why" : "in part", diagnosis->text);
    if (is_in_fetches(diagnosis->limit))
        put_fetch_functions(diagnosis->loader, room, sink);
    if (full) /* otherwise the advice names those that matter */
        put_tasks(judgement, sink);
    const char *where = line_to_open(judgement);
    if (where)
        put_functions_under(judgement, where, room, sink);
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
        strbuf_put(&out, "The run never settled. ");
    if (share_of(period->start_ns, report->window_ns) >= NOTABLE_SHARE)
        strbuf_print(&out, "The first %s are left out (with them, %s idle). ",
                     format_time(period->start_ns).text,
                     format_percent(report_idle_share(report)).text);
    if (out.length == 0)
        return;
    text[out.length - 1] = '\0';
    sink.put(sink.target, "warm-up", text);
}
