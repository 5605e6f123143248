#include "job/html.h"

#include <inttypes.h>

#include "common/strbuf.h"
#include "common/top_k.h"
#include "report/judge.h"
#include "report/period.h"
#include "report/schema.h"
#include "report/steps.h"
#include "report/summary_loaders.h"

#define MOST_ROWS 64
#define JOB_SLICES 96
#define ROW_SLICES 64

static const char page_start[] =
    "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
    "<meta http-equiv=\"Content-Security-Policy\" "
    "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
    "<title>feedshim report</title>\n<style>\n"
    ":root{color-scheme:light dark;--faint:#8882}\n"
    "body{font:15px/1.5 system-ui,sans-serif;max-width:64rem;margin:2rem auto;padding:0 1rem}\n"
    "h1{font-size:1.4rem;margin:0}h2{font-size:1.1rem;margin:2rem 0 .5rem}\n"
    "h1,p,li,code,.name{overflow-wrap:anywhere}.note,th{opacity:.7;font-weight:400}\n"
    "table{border-collapse:collapse;width:100%}.scroll{overflow-x:auto}\n"
    "td,th{padding:.25rem .6rem;text-align:left;border-bottom:1px solid var(--faint)}\n"
    "th,td:not(.name){white-space:nowrap}.name{min-width:6rem}\n"
    ".n{text-align:right;font-variant-numeric:tabular-nums}\n"
    ".straggler{background:#d55e0022;font-weight:600}\n"
    "svg{display:block;width:100%;height:11rem;background:var(--faint)}\n"
    "td svg{height:1.8rem;min-width:14rem}.chart{width:45%}\n"
    ".axis{display:flex;justify-content:space-between;margin:0}\n"
    ".key{display:inline-block;margin-right:1.2rem}\n"
    "i{display:inline-block;width:.8em;height:.8em;margin-right:.35em;background:var(--c)}\n"
    "path{fill:var(--c);shape-rendering:crispEdges}\n"
    "dl{display:grid;grid-template-columns:5.5rem minmax(0,1fr);gap:.15rem .8rem}\n"
    "dt{opacity:.7}dd{margin:0;grid-column:2;overflow-wrap:anywhere}li{margin-bottom:.5rem}\n"
    "h1{border-left:.4rem solid #d7301f;padding-left:.7rem}h1.fine{border-color:#009e73}\n"
    ".warm-up{fill:#8886}\n"
    /* All idle time is a loss, so every cause has a warning colour. They differ in lightness. */
    ".upload{--c:#8c2d5a}.download{--c:#e78ab0}.allocation{--c:#f5d327}\n"
    ".host_waiting{--c:#f39016}.host_running{--c:#d7301f}.sync{--c:#888}\n"
    ".gpu{--c:#009e73}.loader{--c:#f39016}.copies{--c:#8c2d5a}.host{--c:#d7301f}\n"
    ".bar{display:flex;height:1.8rem;gap:1px}.bar b{background:var(--c)}\n"
    ".loop{margin:1rem 0 .3rem}.parts{margin:.3rem 0}\n"
    "</style></head><body>\n";

static void put_text(FILE *out, const char *text)
{
    while (*text) {
        const char *start = text;
        uint32_t character = utf8_next(&text);
        if (!utf8_is_plain(character))
            fprintf(out, "&#%d;", UTF8_INVALID);
        else if (character == '<' || character == '>' || character == '&' || character == '"')
            fprintf(out, "&#%" PRIu32 ";", character);
        else
            fwrite(start, 1, (size_t)(text - start), out);
    }
}

static void put_between(FILE *out, const char *before, const char *text, const char *after)
{
    fputs(before, out);
    put_text(out, text);
    fputs(after, out);
}

static void put_number(FILE *out, struct formatted words)
{
    put_between(out, "<td class=\"n\">", words.text, "</td>");
}

static void put_cause(FILE *out, enum cause cause)
{
    fprintf(out, "<i class=\"%s\"></i>%s", report_cause_keys[cause], report_cause_texts[cause]);
}

/* Stacked bars, a path for each cause, in a box 100 high. */
static void put_chart(FILE *out, const struct report *report, size_t slices)
{
    double heights[JOB_SLICES] = {0};
    fprintf(out,
            "<svg viewBox=\"0 0 %zu 100\" preserveAspectRatio=\"none\" role=\"img\" "
            "aria-label=\"GPU idle share over the run, by cause\">",
            slices);
    for (int cause = 0; cause < CAUSE_COUNT; cause++) {
        fprintf(out, "<path class=\"%s\" d=\"", report_cause_keys[cause]);
        for (size_t slice = 0; slice < slices; slice++) {
            double height = 100 * report_slice_share(report, cause, slice, slices);
            heights[slice] += height;
            if (height >= 0.05)
                fprintf(out, "M%zu %.1fh1v%.1fh-1z", slice, 100 - heights[slice], height);
        }
        fprintf(out, "\"><title>%s</title></path>", report_cause_texts[cause]);
    }
    /* A veil over the part that was not judged. */
    double warm_up = min_double(share_of(report->steady.start_ns, report->window_ns), 1);
    fprintf(
        out,
        "<rect class=\"warm-up\" width=\"%.2f\" height=\"100\"><title>warm-up</title></rect></svg>",
        warm_up * (double)slices);
}

static void put_verdict(FILE *out, const struct job *job)
{
    const struct report *total = &job->total;
    fputs(job->judgement.verdict == VERDICT_GPU_BOUND ? "<h1 class=\"fine\">" : "<h1>", out);
    if (job->straggler)
        fprintf(out, "Straggler %s: ", job_name(job->straggler).text);
    put_between(out, "", job->judgement.headline, "</h1>\n");
    put_between(out, "<p class=\"note\">", total->program, " ");
    put_between(out, "", total->script, total->program[0] ? " &middot; " : "");
    fprintf(out, "%" PRIu64 " process%s &middot; mode %s &middot; start-up %s, not counted as idle",
            total->process_count, total->process_count == 1 ? "" : "es",
            report_mode_keys[total->mode], format_time(job->mean.startup_ns).text);
    if (job->unfinished > 0)
        fprintf(out, " &middot; %zu still running, or killed", job->unfinished);
    if (job->unreadable > 0)
        fprintf(out, " &middot; %s could not be read",
                format_counted(job->unreadable, "file").text);
    fputs("</p>\n", out);
}

static void put_finding(void *out, const char *label, const char *text)
{
    if (label[0])
        put_between(out, "<dt>", label, "</dt>");
    put_between(out, "<dd>", text, "</dd>\n");
}

static void put_findings(FILE *out, const struct job *job)
{
    const struct judgement *judgement = &job->judgement;
    struct summary_sink sink = {put_finding, out};
    fputs("<dl>\n", out);
    if (job->evidence[0])
        put_finding(out, job->straggler ? "evidence" : "slow rank", job->evidence);
    summary_of_alarms(&job->total, job->quietest, sink);
    summary_of_period(judgement, sink);
    summary_of_host(judgement, true, sink);
    summary_of_load(judgement, sink);
    put_finding(out, "feedshim", judgement->effect.text);
    if (judgement->effect.caveat[0])
        put_finding(out, "", judgement->effect.caveat);
    summary_of_loaders(&job->mean, true, sink);
    fputs("</dl>\n", out);
}

static void put_advice(FILE *out, const struct judgement *judgement)
{
    if (judgement->verdict == VERDICT_TOO_SHORT)
        return;
    fputs("<h2>Next steps</h2>\n<ol>\n", out);
    for (size_t i = 0; i < judgement->advice_count; i++) {
        const struct advice *advice = &judgement->advice[i];
        put_between(out, "<li><b>", advice->text, "</b><br>");
        if (advice->where)
            put_between(out, "<code>", advice->where, "</code>: ");
        put_between(out, "", advice->fact, "</li>\n");
    }
    fputs("</ol>\n", out);
    if (judgement->advice_count == 0)
        put_between(out, "<p>", verdict_without_advice(judgement->verdict), "</p>\n");
}

/* The bars have one scale, on which `longest_ns` fills the page. */
static void put_step(FILE *out, const struct report *report, const struct mean_step *step,
                     uint64_t longest_ns)
{
    put_between(out, "<p class=\"loop\"><code>", steps_loop_name(report, step->loader).text,
                "</code>: ");
    put_text(out, summary_step_times(step).text);
    fprintf(out, "</p>\n<div class=\"bar\" style=\"width:%.1f%%\">",
            100 * share_of(step->mean_ns, longest_ns));
    for (int part = 0; part < STEP_PART_COUNT; part++)
        if (step->parts_ns[part] > 0)
            fprintf(out, "<b class=\"%s\" title=\"%s\" style=\"flex:%.1f\"></b>",
                    step_part_keys[part], step_part_texts[part],
                    1000 * share_of(step->parts_ns[part], step->mean_ns));
    fputs("</div>\n<p class=\"parts\">", out);
    for (int part = 0; part < STEP_PART_COUNT; part++)
        if (step->parts_ns[part] > 0)
            fprintf(out, "<span class=\"key\"><i class=\"%s\"></i>%s %s</span>",
                    step_part_keys[part], step_part_texts[part],
                    format_time(step->parts_ns[part]).text);
    fputs("</p>\n", out);
}

static void put_steps(FILE *out, const struct judgement *judgement)
{
    struct mean_step steps[STEPS_SHOWN_LOOPS];
    size_t count = steps_of_loops(judgement->report, steps);
    if (count == 0 || judgement->verdict == VERDICT_TOO_SHORT)
        return;
    uint64_t longest_ns = 0;
    for (size_t i = 0; i < count; i++)
        longest_ns = max_u64(longest_ns, steps[i].mean_ns);
    fputs("<h2>What a step is made of</h2>\n<p class=\"note\">The GPU computes in the green part, "
          "and waits for the others.</p>\n",
          out);
    for (size_t i = 0; i < count; i++)
        put_step(out, judgement->report, &steps[i], longest_ns);
}

static void put_timeline(FILE *out, const struct report *mean)
{
    fprintf(out,
            "<h2>Idle time over the run</h2>\n<p class=\"note\">Full height is a GPU that is "
            "always idle; grey is busy.%s%s</p>\n",
            mean->steady.start_ns > 0 ? " Warm-up is veiled, and not in the shares." : "",
            mean->process_count > 1 ? " The mean over all processes." : "");
    put_chart(out, mean, JOB_SLICES);
    fprintf(
        out,
        "\n<p class=\"axis note\"><span>first kernel</span><span>%s</span><span>%s</span></p>\n<p>",
        format_time(mean->window_ns / 2).text, format_time(mean->window_ns).text);
    struct report_period period = report_judged(mean);
    for (int cause = 0; cause < CAUSE_COUNT; cause++) {
        fputs("<span class=\"key\">", out);
        put_cause(out, cause);
        put_between(out, " ",
                    format_percent(share_of(period.idle_by_cause[cause], period.window_ns)).text,
                    "</span>");
    }
    fputs("</p>\n", out);
}

/* `columns` is markup. */
static void start_table(FILE *out, const char *title, const char *columns)
{
    fprintf(out, "<h2>%s</h2>\n<div class=\"scroll\"><table><tr>%s</tr>\n", title, columns);
}

static void end_table(FILE *out)
{
    fputs("</table></div>\n", out);
}

static void put_processes(FILE *out, const struct job *job)
{
    const struct report *chosen[MOST_ROWS];
    size_t count = job_choose(job, chosen, MOST_ROWS);
    start_table(out, "By rank",
                "<th>process<th>host<th class=\"n\">idle<th class=\"n\">of"
                "<th class=\"n\">in sync<th class=\"chart\">over its run");
    for (size_t i = 0; i < count; i++) {
        const struct report *process = chosen[i];
        bool is_straggler = job->straggler && process == job->straggler;
        fprintf(out, "<tr%s><td>%s%s</td>", is_straggler ? " class=\"straggler\"" : "",
                job_name(process).text, process->complete ? "" : " (unfinished)");
        put_between(out, "<td class=\"name\">", process->host, "</td>");
        struct report_period period = report_judged(process);
        put_number(out, format_percent(period_idle_share(&period)));
        put_number(out, format_time(period.window_ns));
        put_number(out, format_time(period.sync.blocked_ns));
        fputs("<td>", out);
        put_chart(out, process, ROW_SLICES);
        fputs("</td></tr>\n", out);
    }
    end_table(out);
    if (count < job->count)
        fprintf(
            out,
            "<p class=\"note\">%zu of %zu: the straggler, the least idle and the most idle.</p>\n",
            count, job->count);
}

/* A row of a table that is sorted by the idle time after warm-up. */
struct row {
    uint64_t idle_ns;
    const void *item;
};

static void add_row(struct row *rows, size_t count, uint64_t idle_ns, const void *item)
{
    top_k_insert(rows, count, count + 1, &(struct row){idle_ns, item}, sizeof *rows,
                 offsetof(struct row, idle_ns));
}

static void put_sites(FILE *out, const struct report *mean)
{
    start_table(out, mean->process_count > 1 ? "Lines, mean per process" : "Lines",
                "<th>where<th>inside<th>cause<th class=\"n\">GPU idle"
                "<th class=\"n\">with warm-up<th class=\"n\">time there");
    struct row rows[REPORT_SITES];
    for (size_t i = 0; i < mean->site_count; i++)
        add_row(rows, i, report_site_idle_ns(mean, &mean->sites[i]), &mean->sites[i]);
    for (size_t i = 0; i < mean->site_count; i++) {
        const struct report_site *site = rows[i].item;
        put_between(out, "<tr><td class=\"name\"><code>", site->where, "</code></td>");
        put_between(out, "<td class=\"name note\">", format_tail(site->library, 32).text,
                    "</td><td>");
        put_cause(out, site->cause);
        fputs("</td>", out);
        put_number(out, format_time(rows[i].idle_ns));
        put_number(out, format_time(site->idle_ns));
        put_number(out, format_time(site->time_ns));
        fputs("</tr>\n", out);
    }
    end_table(out);
}

static void put_functions(FILE *out, const struct report *mean)
{
    start_table(out, "Functions under those lines",
                "<th>function<th>under<th class=\"n\">GPU idle<th class=\"n\">with warm-up");
    struct row rows[REPORT_HOST_FUNCTIONS];
    for (size_t i = 0; i < mean->host_function_count; i++)
        add_row(rows, i, report_function_idle_ns(mean, &mean->host_functions[i]),
                &mean->host_functions[i]);
    for (size_t i = 0; i < mean->host_function_count; i++) {
        const struct report_host_function *function = rows[i].item;
        put_between(out, "<tr><td class=\"name\"><code>", function->name, "</code></td>");
        put_between(out, "<td class=\"name note\">", format_site(function->where, 40).text,
                    "</td>");
        put_number(out, format_time(rows[i].idle_ns));
        put_number(out, format_time(function->idle_ns));
        fputs("</tr>\n", out);
    }
    end_table(out);
}

static void put_copies(FILE *out, const struct job *job)
{
    const struct report *total = &job->total;
    const char *of_job = job->total_is_mean ? "Copies, mean per process" : "Copies, all processes";
    start_table(
        out, total->process_count > 1 ? of_job : "Copies",
        "<th><th class=\"n\">count<th class=\"n\">bytes<th class=\"n\">sped up<th class=\"n\">rate"
        "<th class=\"n\">driver's rate<th class=\"n\">transfer<th class=\"n\">queue wait");
    for (int direction = 0; direction < DIRECTION_COUNT; direction++) {
        const struct report_direction *copies = &total->directions[direction];
        struct report_copies all = report_all_copies(copies);
        fprintf(out, "<tr><td>%ss</td>", direction == DIRECTION_UPLOAD ? "upload" : "download");
        put_number(out, format_count(all.count));
        put_number(out, format_bytes(all.bytes));
        put_number(out, format_percent(share_of(copies->classes[COPY_STAGED].bytes, all.bytes)));
        put_number(out, format_rate(report_rate(&all)));
        put_number(out, format_rate(report_stock_rate(copies)));
        put_number(out, format_time(all.transfer_ns));
        put_number(out, format_time(all.queue_wait_ns));
        fputs("</tr>\n", out);
    }
    end_table(out);
}

static void put_gaps(FILE *out, const struct report *total)
{
    start_table(out, "Longest gaps",
                "<th>cause<th class=\"n\">length<th class=\"n\">after the first kernel");
    for (size_t i = 0; i < total->gap_count; i++) {
        fputs("<tr><td>", out);
        put_cause(out, total->gaps[i].cause);
        fputs("</td>", out);
        put_number(out, format_time(total->gaps[i].length_ns));
        put_number(out, format_time(total->gaps[i].start_ns));
        fputs("</tr>\n", out);
    }
    end_table(out);
}

void job_print_html(const struct job *job, FILE *out)
{
    fputs(page_start, out);
    put_verdict(out, job);
    put_findings(out, job);
    put_advice(out, &job->judgement);
    put_steps(out, &job->judgement);
    if (job->mean.window_ns > 0)
        put_timeline(out, &job->mean);
    put_processes(out, job);
    if (job->mean.site_count > 0)
        put_sites(out, &job->mean);
    if (job->mean.host_function_count > 0)
        put_functions(out, &job->mean);
    put_copies(out, job);
    if (job->total.gap_count > 0)
        put_gaps(out, &job->total);
    fputs("</body></html>\n", out);
}
