#include "report/text.h"

#include <inttypes.h>
#include <string.h>

#include "report/format.h"
#include "report/judge.h"
#include "report/period.h"
#include "report/schema.h"
#include "report/summary_loaders.h"
#include "report/text_counters.h"

#define ADVICE_INDENT (SCREEN_INDENT + 3)
/* The short text leaves out the rest. */
#define SHORT_ADVICE 2
#define SHORT_ADVICE_PART 4 /* of the first one's likely gain */
#define SHORT_CAUSES 2
#define SHORT_CAUSE_SHARE 0.05

void section_headline(struct screen *screen, const struct judgement *judgement, const char *before,
                      const char *after)
{
    const char *style =
        judgement->verdict == VERDICT_GPU_BOUND && !before[0] ? STYLE_GOOD : STYLE_BAD;
    screen_style(screen, judgement->verdict == VERDICT_TOO_SHORT ? STYLE_BOLD : style);
    screen_words(screen, sentence("feedshim: %s%s%s", before, judgement->headline, after).text,
                 SCREEN_INDENT);
    screen_style(screen, STYLE_PLAIN);
    screen_end_line(screen);
}

static void print_finding(void *screen, const char *label, const char *text)
{
    screen_label(screen, label);
    screen_paragraph(screen, text, SCREEN_INDENT);
}

struct summary_sink section_sink(struct screen *screen)
{
    return (struct summary_sink){print_finding, screen};
}

static void print_cause(struct screen *screen, const struct judgement *judgement, enum cause cause)
{
    uint64_t idle_ns = judgement->period.idle_by_cause[cause];
    screen_print(screen, "%-13s%9s %4s", report_cause_texts[cause], format_time(idle_ns).text,
                 format_percent(share_of(idle_ns, judgement->period.window_ns)).text);
    const struct report_site *site = report_top_site(judgement->report, cause);
    if (site) {
        double share = share_of(report_site_idle_ns(judgement->report, site), idle_ns);
        screen_print(screen, "  (%s of it at %s)", format_percent(min_double(share, 1)).text,
                     format_site(site->where, FORMAT_SITE_BYTES).text);
    }
    screen_end_line(screen);
}

static void print_causes(struct screen *screen, const struct judgement *judgement, bool full)
{
    const uint64_t *idle_ns = judgement->period.idle_by_cause;
    uint64_t least_ns =
        full ? 0 : whole_number(SHORT_CAUSE_SHARE * (double)judgement->period.window_ns);
    bool shown[CAUSE_COUNT] = {false};
    for (int line = 0; line < (full ? CAUSE_COUNT : SHORT_CAUSES); line++) {
        int worst = -1;
        for (int cause = 0; cause < CAUSE_COUNT; cause++)
            if (!shown[cause] && idle_ns[cause] > (worst < 0 ? least_ns : idle_ns[worst]))
                worst = cause;
        if (worst < 0)
            return;
        shown[worst] = true;
        screen_label(screen, line ? "" : "idle");
        print_cause(screen, judgement, worst);
    }
}

/* It gains far less, or is only another remedy for the same copies. */
static bool adds_little(const struct advice *advice, const struct advice *first)
{
    return advice->likely_ns < first->likely_ns / SHORT_ADVICE_PART ||
           (strcmp(advice->key, "copy_less") == 0 && strcmp(first->key, "overlap_copies") == 0);
}

static void print_advice(struct screen *screen, const struct judgement *judgement, bool full)
{
    if (judgement->advice_count == 0)
        print_finding(screen, "next", verdict_without_advice(judgement->verdict));
    for (size_t i = 0; i < judgement->advice_count; i++) {
        const struct advice *advice = &judgement->advice[i];
        if (!full && i > 0 && (i == SHORT_ADVICE || adds_little(advice, advice - 1)))
            return;
        screen_label(screen, i ? "" : "next");
        screen_print(screen, "%zu. ", i + 1);
        screen_style(screen, STYLE_BOLD);
        screen_paragraph(screen, advice->text, ADVICE_INDENT);
        screen_style(screen, STYLE_PLAIN);
        if (i > 0 && strcmp(advice->fact, advice[-1].fact) == 0)
            continue;
        screen_pad(screen, ADVICE_INDENT);
        char fact[2 * VERDICT_TEXT_SIZE];
        struct strbuf out = strbuf_start(fact, sizeof fact);
        if (advice->where && advice->where != judgement->diagnosis.where)
            strbuf_print(&out, "%s: ", format_site(advice->where, FORMAT_SITE_BYTES).text);
        strbuf_put(&out, advice->fact);
        screen_paragraph(screen, fact, ADVICE_INDENT);
    }
}

void section_findings(struct screen *screen, const struct judgement *judgement,
                      const struct report *loaders, bool full)
{
    if (judgement->verdict != VERDICT_TOO_SHORT) {
        summary_of_period(judgement, section_sink(screen));
        summary_of_steps(judgement, full, section_sink(screen));
        print_causes(screen, judgement, full);
        summary_of_host(judgement, full, section_sink(screen));
        print_advice(screen, judgement, full);
    }
    summary_of_load(judgement, section_sink(screen));
    print_finding(screen, "feedshim", judgement->effect.text);
    if (judgement->effect.caveat[0])
        print_finding(screen, "", judgement->effect.caveat);
    summary_of_loaders(loaders, full, section_sink(screen));
}

static void print_process(struct screen *screen, const struct report *report)
{
    screen_label(screen, "process");
    screen_item(screen, "%s%s%s", format_tail(report->program, 24).text,
                report->script[0] ? " " : "", format_tail(report->script, 28).text);
    if (report->rank != REPORT_UNSET)
        screen_item(screen, "rank %" PRIu64, report->rank);
    screen_item(screen, "pid %" PRIu64 " on %s", report->pid, format_tail(report->host, 24).text);
    if (report->device_count > 0)
        screen_item(screen, "%s", report->devices[0].name);
    screen_end_line(screen);
}

size_t report_render_text(const struct report *report, struct text_style style, char *buffer,
                          size_t size)
{
    struct judgement judgement;
    judge_report(report, &judgement);
    struct screen screen = {.out = strbuf_start(buffer, size), .colour = style.colour};
    section_headline(&screen, &judgement, "",
                     report->complete ? "" : " (still running, or killed)");
    summary_of_alarms(report, report, section_sink(&screen));
    section_findings(&screen, &judgement, report, style.full);
    if (style.full) {
        if (judgement.verdict != VERDICT_TOO_SHORT)
            section_timeline(&screen, report);
        section_copies(&screen, report);
        section_calls(&screen, report);
    }
    print_process(&screen, report);
    if (style.full)
        section_run(&screen, report);
    return screen.out.length;
}
