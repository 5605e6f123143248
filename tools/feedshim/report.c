/* feedshim report: shows saved JSON reports, merged, as text, JSON, HTML or metrics. */
#include <errno.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#include "cli/cli.h"
#include "commands.h"
#include "job/html.h"
#include "job/json.h"
#include "job/load.h"
#include "job/prometheus.h"
#include "job/since.h"
#include "job/text.h"

static const char help[] =
    "Usage: feedshim report [FLAG...] PATH...\n\n"
    "Merges the JSON reports of a finished or running job and prints them on one screen.\n"
    "A PATH is a report, or a folder that is searched for *.json.\n\n"
    "  --full           add the timeline, and the counters of copies, calls and memory\n"
    "  --since EARLIER  only what has happened since EARLIER, a copy of PATH or its --json output\n"
    "  --json           print the merged report as JSON\n"
    "  --prometheus     print each process's metrics in Prometheus's text format\n"
    "  --html FILE      also write the merged report as one self-contained page\n\n"
    "Exit status: 0; 1 if some files could not be read (the rest is still shown); 2 on any other\n"
    "failure.\n";

struct request {
    bool full, json, prometheus;
    const char *html, *since;
};

static bool write_html(const struct job *job, const char *path)
{
    FILE *file = fopen(path, "we");
    if (file) {
        job_print_html(job, file);
        bool failed = ferror(file);
        if (fclose(file) == 0 && !failed)
            return true;
    }
    cli_message("cannot write %s: %s", path, strerror(errno));
    return false;
}

static int show(struct job *job, const struct request *request)
{
    if (job->count == 0) {
        if (job->unreadable == 0)
            cli_message("no reports (*.json) found; a job writes them when FEEDSHIM_JSON is set");
        return CLI_EXIT_USAGE;
    }
    if (request->since && !job_keep_since(job, request->since))
        return CLI_EXIT_USAGE;
    if (request->prometheus)
        prometheus_print(job->processes, job->count, stdout);
    else if (request->json)
        job_print_json(job, stdout);
    else
        job_print_text(job, request->full, stdout);
    if (request->html && !write_html(job, request->html))
        return CLI_EXIT_USAGE;
    return job->unreadable > 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

static bool is_sound(const struct request *request, bool has_paths)
{
    /* With FILE forgotten, the first report would take its place and be overwritten. */
    if (request->html && job_is_report_name(request->html))
        cli_message("--html would overwrite %s; name the page first, as in --html job.html",
                    request->html);
    else if (request->prometheus && request->json)
        cli_message("choose one of --json and --prometheus");
    else if (request->prometheus && request->since)
        cli_message("--prometheus cannot take --since: its counters cover the whole run");
    else if (!has_paths && request->since)
        cli_message("name the current report too, as in --since %s report.json", request->since);
    else if (!has_paths)
        cli_message("name a report or a folder of reports; try 'feedshim report --help'");
    else
        return true;
    return false;
}

int report_main(int argc, char **argv)
{
    static const struct option flags[] = {
        {"full", no_argument, NULL, 'f'},
        {"since", required_argument, NULL, 's'},
        {"json", no_argument, NULL, 'j'},
        {"prometheus", no_argument, NULL, 'p'},
        {"html", required_argument, NULL, 'H'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    struct request request = {0};
    for (int flag; (flag = getopt_long(argc, argv, ":h", flags, NULL)) != -1;) {
        if (flag == 'f')
            request.full = true;
        else if (flag == 's')
            request.since = optarg;
        else if (flag == 'j')
            request.json = true;
        else if (flag == 'p')
            request.prometheus = true;
        else if (flag == 'H')
            request.html = optarg;
        else
            return cli_answer_flag(flag, argv, help);
    }
    if (!is_sound(&request, optind < argc))
        return CLI_EXIT_USAGE;
    struct job *job = job_load((const char *const *)argv + optind, (size_t)(argc - optind));
    int status = show(job, &request);
    job_free(job);
    return status;
}
