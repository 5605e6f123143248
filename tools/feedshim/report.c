/* feedshim report: shows saved JSON reports, merged, as text, JSON or HTML. */
#include <errno.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#include "cli/cli.h"
#include "commands.h"
#include "job/html.h"
#include "job/json.h"
#include "job/load.h"
#include "job/text.h"

static const char help[] =
    "Usage: feedshim report [--json] [--html FILE] PATH...\n\n"
    "Merges the JSON reports of a finished or running job and prints them on one screen. A PATH "
    "is\n"
    "a report, or a folder that is searched for *.json.\n\n"
    "  --json       print the merged report as JSON\n"
    "  --html FILE  also write it as one self-contained page\n\n"
    "Exit status: 0; 1 if some files could not be read (the rest is still shown); 2 on any other\n"
    "failure.\n";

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

static int show(const struct job *job, bool json, const char *html)
{
    if (job->count == 0) {
        if (job->unreadable == 0)
            cli_message("no reports (*.json) found; a job writes them when FEEDSHIM_JSON is set");
        return CLI_EXIT_USAGE;
    }
    if (json)
        job_print_json(job, stdout);
    else
        job_print_text(job, false, stdout);
    if (html && !write_html(job, html))
        return CLI_EXIT_USAGE;
    return job->unreadable > 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

int report_main(int argc, char **argv)
{
    static const struct option flags[] = {
        {"json", no_argument, NULL, 'j'},
        {"html", required_argument, NULL, 'H'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    bool json = false;
    const char *html = NULL;
    for (int flag; (flag = getopt_long(argc, argv, ":h", flags, NULL)) != -1;) {
        if (flag == 'j')
            json = true;
        else if (flag == 'H')
            html = optarg;
        else
            return cli_answer_flag(flag, argv, help);
    }
    /* With FILE forgotten, the first report would take its place and be overwritten. */
    if (html && job_is_report_name(html)) {
        cli_message("--html would overwrite %s; name the page first, as in --html job.html", html);
        return CLI_EXIT_USAGE;
    }
    if (optind == argc) {
        cli_message("name a report or a folder of reports; try 'feedshim report --help'");
        return CLI_EXIT_USAGE;
    }
    struct job *job = job_load((const char *const *)argv + optind, (size_t)(argc - optind));
    int status = show(job, json, html);
    job_free(job);
    return status;
}
