#include "job/text.h"

#include <inttypes.h>

#include "report/schema.h"
#include "report/text.h"

#define MOST_ROWS 8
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

static void print_spread(struct screen *screen, const struct job *job)
{
    screen_label(screen, "spread");
    screen_print(
        screen, "GPU idle from %s (%s) to %s (%s), median %s",
        format_percent(report_idle_share(job->least_idle)).text, job_name(job->least_idle).text,
        format_percent(report_idle_share(job->most_idle)).text, job_name(job->most_idle).text,
        format_percent(report_idle_share(job->median_idle)).text);
    screen_end_line(screen);
}

static void print_head(struct screen *screen, const struct job *job)
{
    if (job->straggler) {
        screen_style(screen, STYLE_BAD);
        screen_print(screen, "feedshim: straggler %s: %s", job_name(job->straggler).text,
                     job->judgement.headline);
        screen_style(screen, STYLE_PLAIN);
    } else {
        section_headline(screen, &job->judgement);
        screen_print(screen, " (mean of %" PRIu64 ")", job->total.process_count);
    }
    screen_end_line(screen);
    print_summary(screen, job);
    if (job->evidence[0]) {
        screen_label(screen, job->straggler ? "evidence" : "slow rank");
        screen_paragraph(screen, job->evidence, SCREEN_INDENT);
    }
    if (job->count > 1)
        print_spread(screen, job);
    section_effect(screen, &job->judgement);
    section_advice(screen, &job->judgement);
}

static void print_tail(struct screen *screen, const struct job *job)
{
    if (verdict_of(&job->mean) != VERDICT_TOO_SHORT)
        section_causes(screen, &job->mean);
    section_loader(screen, &job->mean);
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
    screen_print(screen, " %4s of %-9s", format_percent(report_idle_share(process)).text,
                 format_time(process->window_ns).text);
    section_sparkline(screen, process, ROW_SPARKLINE_COLUMNS);
    enum cause worst = 0;
    for (int cause = 1; cause < CAUSE_COUNT; cause++)
        if (process->idle_by_cause[cause] > process->idle_by_cause[worst])
            worst = cause;
    const struct report_site *site = report_top_site(process, worst);
    if (process->idle_by_cause[worst] > 0)
        screen_print(screen, " %s", report_cause_texts[worst]);
    if (site && share_of(site->idle_ns, process->idle_by_cause[worst]) >= VERDICT_TELLING_SITE)
        screen_print(screen, " %s", format_site(site->where, 20).text);
    screen_style(screen, STYLE_PLAIN);
    screen_end_line(screen);
}

static void print_rows(struct screen *screen, const struct job *job, unsigned lines)
{
    if (job->count < 2 || lines < 2)
        return;
    const struct report *chosen[MOST_ROWS];
    size_t count = job_choose(job, chosen, min_u64(lines - 1, MOST_ROWS));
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

void job_print_text(const struct job *job, FILE *out)
{
    static char text[2 * REPORT_TEXT_SIZE];
    static char tail_text[REPORT_TEXT_SIZE];
    bool colour = report_wants_colour(fileno(out));
    if (job->total.process_count == 1) {
        report_render_text(job->processes[0], colour, text, sizeof text);
    } else {
        /* The table of ranks gets the lines that the rest leaves. */
        struct screen screen = {.out = strbuf_start(text, sizeof text), .colour = colour};
        struct screen tail = {.out = strbuf_start(tail_text, sizeof tail_text), .colour = colour};
        print_head(&screen, job);
        print_tail(&tail, job);
        unsigned used = screen.lines + tail.lines;
        print_rows(&screen, job, used < SCREEN_LINES ? SCREEN_LINES - used : 0);
        strbuf_put(&screen.out, tail_text);
    }
    fputs(text, out);
}
