/* feedshim compare: compares two saved runs against a threshold, for CI. */
#include <getopt.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/cli.h"
#include "commands.h"
#include "common/clock.h"
#include "job/load.h"
#include "report/judge.h"
#include "report/schema.h"

#define DEFAULT_THRESHOLD 5
#define SAME_WORK 0.1 /* how far the launch counts may differ without a remark */

static const char help[] =
    "Usage: feedshim compare [--threshold N] [--metric time|idle] [--json] BEFORE AFTER\n\n"
    "Compares two runs. Each is a report, or a folder with a job's reports.\n\n"
    "  --metric time  how much longer AFTER took from first kernel to last, in percent (default)\n"
    "  --metric idle  how much higher its idle share is, in points; for runs of different length\n"
    "  --threshold N  the most that still passes (default 5); -20 demands a gain of 20\n"
    "  --json         print the result as JSON\n\n"
    "Exit status: 0 within the threshold, 1 beyond it, 2 if the runs cannot be compared.\n";

struct comparison {
    bool by_idle, json;
    double threshold, change;
    const struct job *before, *after;
};

static bool passes(const struct comparison *comparison)
{
    const double rounding = 1e-6; /* so that exactly the threshold passes */
    return comparison->change <= comparison->threshold + rounding;
}

static void print_row(const char *label, struct formatted before, struct formatted after)
{
    printf("  %-20s%12s%12s\n", label, before.text, after.text);
}

static void print_times(const char *label, uint64_t before_ns, uint64_t after_ns)
{
    if (before_ns > 0 || after_ns > 0)
        print_row(label, format_time(before_ns), format_time(after_ns));
}

static void print_rates(const char *label, const struct comparison *comparison,
                        enum direction direction)
{
    struct report_copies before =
        report_all_copies(&comparison->before->total.directions[direction]);
    struct report_copies after = report_all_copies(&comparison->after->total.directions[direction]);
    if (before.count > 0 || after.count > 0)
        print_row(label, format_rate(report_rate(&before)), format_rate(report_rate(&after)));
}

static void print_text(const struct comparison *comparison)
{
    const struct report *before = &comparison->before->mean;
    const struct report *after = &comparison->after->mean;
    const char *unit = comparison->by_idle ? " points" : "%";
    printf("feedshim: %s: %s %+.1f%s (threshold %+g%s)\n", passes(comparison) ? "pass" : "FAIL",
           comparison->by_idle ? "idle share" : "time", comparison->change, unit,
           comparison->threshold, unit);
    printf("  %-20s%12s%12s\n", "", "before", "after");
    printf("  %-20s%12s%12s\n", "verdict", verdict_keys[comparison->before->judgement.verdict],
           verdict_keys[comparison->after->judgement.verdict]);
    printf("  %-20s%12s%12s\n", "mode", report_mode_keys[before->mode],
           report_mode_keys[after->mode]);
    if (before->process_count > 1 || after->process_count > 1)
        print_row("mean over processes", format_count(before->process_count),
                  format_count(after->process_count));
    print_times("time", before->window_ns, after->window_ns);
    print_row("idle share", format_percent(report_idle_share(before)),
              format_percent(report_idle_share(after)));
    for (int cause = 0; cause < CAUSE_COUNT; cause++) {
        char label[32];
        snprintf(label, sizeof label, "  %s", report_cause_texts[cause]);
        print_times(label, before->idle_by_cause[cause], after->idle_by_cause[cause]);
    }
    print_times("start-up", before->startup_ns, after->startup_ns);
    print_rates("upload rate", comparison, DIRECTION_UPLOAD);
    print_rates("download rate", comparison, DIRECTION_DOWNLOAD);
    print_row("launches", format_count(before->launches), format_count(after->launches));
    if (!comparison->by_idle && before->launches > 0 &&
        fabs(share_of(after->launches, before->launches) - 1) > SAME_WORK)
        puts("  The launch counts differ. If the runs did different work, use --metric idle.");
}

static void print_side(const char *key, const struct job *job)
{
    printf("\"%s\": {\"verdict\": \"%s\", \"window_s\": %.6f, \"idle_s\": %.6f}", key,
           verdict_keys[job->judgement.verdict], share_of(job->mean.window_ns, NS_PER_S),
           share_of(report_idle_ns(&job->mean), NS_PER_S));
}

static void print_json(const struct comparison *comparison)
{
    printf("{\"passed\": %s, \"metric\": \"%s\", \"change\": %.4f, \"threshold\": %g,\n",
           passes(comparison) ? "true" : "false", comparison->by_idle ? "idle" : "time",
           comparison->change, comparison->threshold);
    print_side("before", comparison->before);
    puts(",");
    print_side("after", comparison->after);
    puts("}");
}

/* A run that is partly missing or was cut short must not pass for a faster one. */
static bool is_comparable(const struct job *job, const char *path, bool by_idle)
{
    if (job->unreadable > 0)
        return false;
    if (job->count == 0)
        cli_message("%s: no reports (*.json) found", path);
    else if (by_idle ? verdict_of(&job->mean) == VERDICT_TOO_SHORT : job->mean.window_ns == 0)
        cli_message("%s: the run is too short to compare", path);
    else if (!by_idle && job->unfinished > 0)
        cli_message("%s: still running, or killed, so its time says nothing; try --metric idle",
                    path);
    else
        return true;
    return false;
}

static int compare(struct comparison comparison, const char *before_path, const char *after_path)
{
    struct job *before = job_load(&before_path, 1);
    struct job *after = job_load(&after_path, 1);
    bool has_before = is_comparable(before, before_path, comparison.by_idle);
    bool has_after = is_comparable(after, after_path, comparison.by_idle);
    int status = CLI_EXIT_USAGE;
    if (has_before && has_after) {
        comparison.before = before;
        comparison.after = after;
        comparison.change =
            100 * (comparison.by_idle
                       ? report_idle_share(&after->mean) - report_idle_share(&before->mean)
                       : share_of(after->mean.window_ns, before->mean.window_ns) - 1);
        (comparison.json ? print_json : print_text)(&comparison);
        status = passes(&comparison) ? EXIT_SUCCESS : EXIT_FAILURE;
    }
    job_free(before);
    job_free(after);
    return status;
}

static bool parse_threshold(const char *text, double *threshold)
{
    char *end;
    *threshold = strtod(text, &end);
    bool has_number = end != text && isfinite(*threshold);
    end += strspn(end, " ");
    if (has_number && end[*end == '%'] == '\0')
        return true;
    cli_message("--threshold takes a number such as 5 or 2.5%%, not '%s'", text);
    return false;
}

static bool parse_metric(const char *text, bool *by_idle)
{
    *by_idle = strcmp(text, "idle") == 0;
    if (*by_idle || strcmp(text, "time") == 0)
        return true;
    cli_message("--metric takes 'time' or 'idle', not '%s'", text);
    return false;
}

int compare_main(int argc, char **argv)
{
    static const struct option flags[] = {
        {"threshold", required_argument, NULL, 't'},
        {"metric", required_argument, NULL, 'm'},
        {"json", no_argument, NULL, 'j'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    struct comparison comparison = {.threshold = DEFAULT_THRESHOLD};
    for (int flag; (flag = getopt_long(argc, argv, ":h", flags, NULL)) != -1;) {
        bool is_valid = true;
        if (flag == 't')
            is_valid = parse_threshold(optarg, &comparison.threshold);
        else if (flag == 'm')
            is_valid = parse_metric(optarg, &comparison.by_idle);
        else if (flag == 'j')
            comparison.json = true;
        else
            return cli_answer_flag(flag, argv, help);
        if (!is_valid)
            return CLI_EXIT_USAGE;
    }
    if (argc - optind != 2) {
        cli_message("compare takes two paths, BEFORE and AFTER; try 'feedshim compare --help'");
        return CLI_EXIT_USAGE;
    }
    return compare(comparison, argv[optind], argv[optind + 1]);
}
