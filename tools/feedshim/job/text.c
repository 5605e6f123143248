#include "job/text.h"

#include <inttypes.h>

#include "report/period.h"
#include "report/schema.h"
#include "report/text.h"
#include "report/text_counters.h"

#define MOST_ROWS 8
#define SHORT_ROWS 4
#define ROW_SPARKLINE_COLUMNS 20

static void print_summary(struct screen *screen, const struct job *job)
{
    const struct report *total = &job->total;
    screen_label(screen, "job");
    screen_item(screen, "%s %s on %s", format_count(total->process_count).text,
                job->processes[job->count - 1]->rank == REPORT_UNSET ? "processes" : "ranks",
                job->count < total->process_count ? "merged hosts"
                                                  : format_counted(job->hosts, "host").text);
    if (job->unfinished > 0)
        screen_item(screen, "%zu still running, or killed", job->unfinished);
    if (job->repeats_ranks)
        screen_item(screen, "a rank repeats: several runs?");
    if (job->bystanders > 0)
        screen_item(screen, "%zu more did no GPU work", job->bystanders);
    if (total->program[0])
        screen_item(screen, "%s%s%s", total->program, total->script[0] ? " " : "", total->script);
    screen_item(screen, "start-up %s", format_time(job->mean.startup_ns).text);
    screen_end_line(screen);
}

/* Of whole windows, as in the JSON. */
static void print_spread(struct screen *screen, const struct job *job)
{
    screen_label(screen, "spread");
    screen_print(
        screen, "GPU idle from %s (%s) to %s (%s), median %s%s",
        format_percent(report_idle_share(job->least_idle)).text, job_name(job->least_idle).text,
        format_percent(report_idle_share(job->most_idle)).text, job_name(job->most_idle).text,
        format_percent(report_idle_share(job->median_idle)).text,
        job->mean.steady.start_ns > 0 ? ", with warm-up" : "");
    screen_end_line(screen);
}

static void print_head(struct screen *screen, const struct job *job)
{
    if (job->straggler)
        section_headline(screen, &job->judgement,
                         sentence("straggler %s: ", job_name(job->straggler).text).text, "");
    else
        section_headline(screen, &job->judgement, "",
                         sentence(" (mean of %" PRIu64 ")", job->total.process_count).text);
    print_summary(screen, job);
    if (job->evidence[0]) {
        screen_label(screen, job->straggler ? "evidence" : "slow rank");
        screen_paragraph(screen, job->evidence, SCREEN_INDENT);
    }
    if (job->count > 1)
        print_spread(screen, job);
    summary_of_alarms(&job->total, job->quietest, section_sink(screen));
}

static void print_counters(struct screen *screen, const struct job *job)
{
    screen_label(screen, "counters");
    screen_print(screen, "%s", job->total_is_mean ? "per process" : "of all processes together");
    screen_end_line(screen);
    section_copies(screen, &job->total);
    section_calls(screen, &job->total);
}

static void print_row(struct screen *screen, const struct job *job, const struct report *process)
{
    bool is_straggler = job->straggler && process == job->straggler;
    screen_style(screen, is_straggler ? STYLE_BAD : STYLE_PLAIN);
    screen_print(screen, "%c %-11s %s", is_straggler ? '>' : ' ', job_name(process).text,
                 format_tail(process->host, 12).text);
    screen_pad(screen, 26);
    struct report_period period = report_judged(process);
    screen_print(screen, " %4s of %-9s", format_percent(period_idle_share(&period)).text,
                 format_time(period.window_ns).text);
    section_sparkline(screen, process, ROW_SPARKLINE_COLUMNS);
    enum cause worst = 0;
    for (int cause = 1; cause < CAUSE_COUNT; cause++)
        if (period.idle_by_cause[cause] > period.idle_by_cause[worst])
            worst = cause;
    const struct report_site *site = report_top_site(process, worst);
    if (period.idle_by_cause[worst] > 0)
        screen_print(screen, " %s", report_cause_texts[worst]);
    if (site && share_of(report_site_idle_ns(process, site), period.idle_by_cause[worst]) >=
                    VERDICT_TELLING_SITE)
        screen_print(screen, " %s", format_site(site->where, 20).text);
    screen_style(screen, STYLE_PLAIN);
    screen_end_line(screen);
}

static void print_rows(struct screen *screen, const struct job *job, size_t most)
{
    if (job->count < 2)
        return;
    const struct report *chosen[MOST_ROWS];
    size_t count = job_choose(job, chosen, most);
    screen_style(screen, STYLE_LABEL);
    if (count < job->count)
        screen_print(screen, "  %zu of %zu", count, job->count);
    screen_pad(screen, 14);
    screen_print(screen, "%-13s%-17s%-23s%s", "host", "idle", " _ busy  # idle", "mostly");
    screen_style(screen, STYLE_PLAIN);
    screen_end_line(screen);
    for (size_t i = 0; i < count; i++)
        print_row(screen, job, chosen[i]);
}

void job_print_text(const struct job *job, bool full, FILE *out)
{
    static char text[2 * REPORT_TEXT_SIZE];
    struct text_style style = {.colour = report_wants_colour(fileno(out)), .full = full};
    if (job->total.process_count == 1) {
        report_render_text(job->processes[0], style, text, sizeof text);
    } else {
        struct screen screen = {.out = strbuf_start(text, sizeof text), .colour = style.colour};
        print_head(&screen, job);
        section_findings(&screen, &job->judgement, &job->mean, full);
        print_rows(&screen, job, full ? MOST_ROWS : SHORT_ROWS);
        if (full)
            print_counters(&screen, job);
    }
    fputs(text, out);
}
