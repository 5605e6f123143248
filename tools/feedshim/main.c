/* The feedshim command: picks a subcommand and runs it. No module of the command starts a thread
 * or takes a lock; what must run concurrently is a child process. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/cli.h"
#include "commands.h"

static const struct command {
    const char *name;
    int (*main)(int argc, char **argv);
    const char *summary;
} commands[] = {
    {"run", run_main, "run a job under feedshim and print one report for all its processes"},
    {"watch", watch_main, "show running jobs as top does, or keep metrics for Prometheus"},
    {"report", report_main, "show and merge JSON reports, as text, JSON or HTML"},
    {"compare", compare_main, "compare two runs, with an exit status for CI"},
    {"doctor", doctor_main, "check this machine and measure what it can gain"},
    {"options", options_main, "list the FEEDSHIM_* variables and their values"},
    {"path", path_main, "print the library's path, for LD_PRELOAD"},
    {NULL, NULL, NULL},
};

static void print_help(FILE *out)
{
    fputs("Usage: feedshim COMMAND [ARGUMENT...]\n\n"
          "Speeds up pageable CUDA copies in unmodified programs, and reports how long the GPU\n"
          "starved and why. To start: feedshim run -- python train.py\n\n",
          out);
    for (const struct command *command = commands; command->name; command++)
        fprintf(out, "  %-10s %s\n", command->name, command->summary);
    fputs("  --version  print the version\n\n"
          "More: feedshim COMMAND --help, man feedshim\n",
          out);
}

static int dispatch(int argc, char **argv)
{
    if (argc == 0) {
        print_help(stderr);
        return CLI_EXIT_USAGE;
    }
    if (cli_is_help(argv[0]) || strcmp(argv[0], "help") == 0) {
        print_help(stdout);
        return EXIT_SUCCESS;
    }
    if (strcmp(argv[0], "--version") == 0) {
        puts("feedshim " FEEDSHIM_VERSION);
        return EXIT_SUCCESS;
    }
    for (const struct command *command = commands; command->name; command++)
        if (strcmp(argv[0], command->name) == 0)
            return command->main(argc, argv);
    cli_message("unknown command '%s'; see 'feedshim --help', or start a program with "
                "'feedshim run -- PROGRAM'",
                argv[0]);
    return CLI_EXIT_USAGE;
}

int main(int argc, char **argv)
{
    cli_reserve_standard_streams();
    int status = dispatch(argc > 0 ? argc - 1 : 0, argv + 1);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        cli_message("cannot write the output: %s", strerror(errno));
        return status ? status : EXIT_FAILURE;
    }
    return status;
}
