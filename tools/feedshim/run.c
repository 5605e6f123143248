/* feedshim run: starts a job with the library preloaded, and prints one report for it. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/option_flags.h"
#include "commands.h"
#include "launch/collector.h"
#include "launch/preload.h"
#include "launch/run_dir.h"
#include "launch/supervise.h"

struct request {
    bool help;
    const char *keep_in;
    char **command;
};

static void print_help(void)
{
    fputs("Usage: feedshim run [FLAG...] [--] COMMAND [ARGUMENT...]\n\n"
          "Runs COMMAND with libfeedshim.so preloaded. When it ends, however it ends, prints one\n"
          "report for all its processes on stderr. Input, signals and the exit status pass\n"
          "through; 125 is feedshim's own failure, 126 a COMMAND that cannot be run, and 127 one\n"
          "that is not found.\n\n"
          "  --keep FOLDER\n"
          "      keep each process's JSON report, in a new folder made inside FOLDER; on a\n"
          "      shared file system this also gathers the reports of other nodes\n\n"
          "These set the FEEDSHIM_* variable of the same name:\n\n",
          stdout);
    option_flags_print_help();
}

static bool read_request(int argc, char **argv, struct request *request)
{
    if (!option_flags_take(argc, argv, "keep", &request->keep_in))
        return false;
    const char *word = optind < argc ? argv[optind] : "";
    bool ends_flags = strcmp(word, "--") == 0;
    if (cli_is_help(word))
        return request->help = true;
    if (word[0] == '-' && !ends_flags) {
        option_flags_refuse(word);
        return false;
    }
    request->command = argv + optind + ends_flags;
    if (!request->command[0])
        cli_message("no command to run; for example: feedshim run -- python train.py");
    return request->command[0] != NULL;
}

static bool inside_another_run(void)
{
    const char *folder = getenv(RUN_DIR_VARIABLE);
    return folder && access(folder, W_OK) == 0;
}

static int run_collected(const struct request *request, bool print)
{
    struct collector collector;
    if (!collector_start(&collector, request->keep_in, print)) {
        if (request->keep_in)
            return CLI_EXIT_FAILED;
        cli_message("each process will print its own report");
        return supervise_exec(request->command);
    }
    bool started;
    int status = supervise_job(request->command, &started);
    collector_finish(&collector, started);
    return supervise_end_like(status);
}

int run_main(int argc, char **argv)
{
    struct request request = {0};
    if (!read_request(argc, argv, &request))
        return CLI_EXIT_FAILED;
    if (request.help) {
        print_help();
        return EXIT_SUCCESS;
    }
    struct options options;
    if (!option_flags_read_environment(&options) || !preload_add())
        return CLI_EXIT_FAILED;

    bool print = strcmp(options.report, "none") != 0;
    bool collect = request.keep_in || (print && !inside_another_run());
    if (options.mode == MODE_OFF || !collect)
        return supervise_exec(request.command);
    return run_collected(&request, print);
}
