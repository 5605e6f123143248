#include "settings.h"

#include <fnmatch.h>
#include <getopt.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

#include "../../../tests/support/pattern.h"

struct settings settings = {
    .rounds = 7,
    .close_ms = 1000,
    .processes = 1,
    .max_bytes = GIB,
};

static const char usage[] =
    "usage: LD_PRELOAD=libfeedshim.so copybench [OPTION]... [PATTERN]...\n"
    "Times the driver's own entries (stock), the hooked ones (feedshim) and pinned memory in\n"
    "turn, and prints each row's samples as a line of JSON, for tools/bench/run.py.\n"
    "A PATTERN picks rows, as in 'upload/*' or '@(up|down)load/@(4M|64M)'.\n"
    "  --list          print the rows' names and stop\n"
    "  --identify      name the GPU and stop\n"
    "  --rounds N      turns that each variant gets (7; about half from 256 MiB)\n"
    "  --close-ms N    how long a copy's turns may go on while it is too close to call (1000)\n"
    "  --blocking      time cuMemcpyHtoD and cuMemcpyDtoH, not an async copy and a wait\n"
    "  --cores N       confine the process to N CPUs\n"
    "  --busy          keep each usable CPU busy with another process\n"
    "  --processes N   run N processes on the GPU, in step\n"
    "  --max-mib N     leave out the size table's larger rows (1024)\n";

static unsigned parse_count(const char *option, unsigned long most)
{
    char *end;
    unsigned long value = strtoul(optarg, &end, 10);
    if (*end || value < 1 || value > most) {
        fprintf(stderr, "copybench: --%s takes a number from 1 to %lu, not '%s'\n", option, most,
                optarg);
        exit(2);
    }
    return (unsigned)value;
}

void settings_parse(int argc, char **argv)
{
    static const struct option options[] = {
        {"list", no_argument, NULL, 'l'},
        {"identify", no_argument, NULL, 'i'},
        {"rounds", required_argument, NULL, 'r'},
        {"blocking", no_argument, NULL, 's'},
        {"cores", required_argument, NULL, 'c'},
        {"busy", no_argument, NULL, 'b'},
        {"processes", required_argument, NULL, 'p'},
        {"max-mib", required_argument, NULL, 'm'},
        {"close-ms", required_argument, NULL, 'C'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    for (int option; (option = getopt_long(argc, argv, "h", options, NULL)) != -1;) {
        switch (option) {
        case 'l':
            settings.list = true;
            break;
        case 'i':
            settings.identify = true;
            break;
        case 'r':
            settings.rounds = parse_count("rounds", MAX_ROUNDS);
            break;
        case 'C':
            settings.close_ms = parse_count("close-ms", 600000);
            break;
        case 's':
            settings.blocking = true;
            break;
        case 'c':
            settings.cores = parse_count("cores", CPU_SETSIZE);
            break;
        case 'b':
            settings.busy = true;
            break;
        case 'p':
            settings.processes = parse_count("processes", MAX_PROCESSES);
            break;
        case 'm':
            settings.max_bytes = parse_count("max-mib", 1024) * MIB;
            break;
        case 'h':
            fputs(usage, stdout);
            exit(0);
        default:
            fputs(usage, stderr);
            exit(2);
        }
    }
    settings.patterns = argv + optind;
}

bool settings_select(const char *row)
{
    for (char **pattern = settings.patterns; *pattern; pattern++)
        if (fnmatch(*pattern, row, FNM_EXTMATCH) == 0)
            return true;
    return !settings.patterns[0];
}
