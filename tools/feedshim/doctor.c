/* feedshim doctor: checks that the hooks work on this machine, and measures the gain. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/cli.h"
#include "commands.h"
#include "common/units.h"
#include "driver/functions.h"
#include "job/read.h"
#include "launch/preload.h"
#include "launch/run_dir.h"
#include "probe/machine.h"
#include "probe/probe.h"
#include "report/schema.h"

#define LEAST_SIZE (UINT64_C(1) << 20)
#define DEFAULT_SIZE (UINT64_C(256) << 20)
#define MOST_SIZE (UINT64_C(16) << 30)
#define WORTHWHILE_GAIN 1.15 /* two probes can differ by half of this through noise */

static const char help[] =
    "Usage: feedshim doctor [--device N] [--size SIZE]\n\n"
    "Shows the driver, the GPUs and this process's limits, checks that the hooks take, and\n"
    "measures copy rates without and with feedshim. FEEDSHIM_* tuning variables apply.\n"
    "Exits with 1 if feedshim cannot work here.\n\n"
    "  --device N   the GPU to measure (default: 0)\n"
    "  --size SIZE  the size of each copy, from 1M to 16G (default: 256M)\n";

static bool read_number(const char *flag, uint64_t least, uint64_t most,
                        enum units_status (*parse)(const char *, uint64_t *), uint64_t *value)
{
    if (parse(optarg, value) == UNITS_OK && *value >= least && *value <= most)
        return true;
    cli_message("%s cannot be '%s'; try 'feedshim doctor --help'", flag, optarg);
    return false;
}

/* Leaves optind at the first word that is not one of the doctor's flags. False after a message. */
static bool read_question(int argc, char **argv, struct probe *question)
{
    static const struct option flags[] = {
        {"device", required_argument, NULL, 'd'},
        {"size", required_argument, NULL, 's'},
        {0},
    };
    uint64_t device = 0;
    uint64_t bytes = DEFAULT_SIZE;
    for (int flag; (flag = cli_next_exact_flag(argc, argv, flags)) != -1;)
        if (flag == ':' ||
            (flag == 'd' && !read_number("--device", 0, INT_MAX, units_parse_count, &device)) ||
            (flag == 's' &&
             !read_number("--size", LEAST_SIZE, MOST_SIZE, units_parse_size, &bytes)))
            return false;
    *question = (struct probe){.device = (int)device, .bytes = bytes};
    return true;
}

static void ask_with_progress(struct probe *probe, const char *step)
{
    bool terminal = isatty(STDERR_FILENO);
    fflush(stdout);
    int width = terminal ? fprintf(stderr, "%s...", step) : 0;
    probe_ask(probe);
    if (terminal)
        fprintf(stderr, "\r%*s\r", width, "");
}

/* The preloaded probe's own report says what the hooks saw. */
static bool measure_preloaded(struct probe *probe, struct report *report)
{
    char *folder = preload_add() ? run_dir_make_temporary() : NULL;
    if (!folder) {
        snprintf(probe->error, sizeof probe->error, "could not be tried");
        return false;
    }
    setenv(RUN_DIR_VARIABLE, folder, 1);
    setenv(OPTION_PREFIX "REPORT", "none", 1);
    unsetenv(OPTION_PREFIX "MODE");
    unsetenv(OPTION_PREFIX "JSON");
    unsetenv(OPTION_PREFIX "TRACE");
    ask_with_progress(probe, "Measuring feedshim's rates (2 of 2)");
    char *path = run_dir_first_report(folder);
    bool reported = path && read_report(path, report);
    free(path);
    run_dir_remove(folder);
    free(folder);
    return reported;
}

static bool print_hooks(const struct probe *probe, const struct report *report)
{
    if (probe->error[0]) {
        machine_print_line("Hooks", "FAILED under feedshim: %s", probe->error);
        return false;
    }
    const struct report_direction *uploads = report ? &report->directions[DIRECTION_UPLOAD] : NULL;
    uint64_t seen = uploads ? report_all_copies(uploads).bytes : 0;
    if (seen == 0) {
        machine_print_line("Hooks", "DO NOT TAKE: the preloaded library saw none of the copies");
        return false;
    }
    machine_print_line("Hooks",
                       "working: %.0f%% of the uploaded bytes were staged, and arrived whole",
                       100.0 * (double)uploads->classes[COPY_STAGED].bytes / (double)seen);
    for (int reason = 0; reason < PASS_REASON_COUNT; reason++)
        if (uploads->passed[reason].bytes)
            machine_print_line("", "%s left to the driver: %s",
                               units_size(uploads->passed[reason].bytes).text,
                               report_pass_texts[reason]);
    return true;
}

static void print_rates(const struct probe *stock, const struct probe *shimmed)
{
    static const char *const names[DIRECTION_COUNT] = {"upload", "download"};
    double gains[DIRECTION_COUNT];
    printf("\nGB/s%s on GPU %d, copies of %s from cold buffers, median of %d:\n",
           stock->fake_driver ? " (simulated)" : "", stock->device, units_size(stock->bytes).text,
           PROBE_REPEATS);
    machine_print_line("", "%8s %10s %8s %8s", "stock", "feedshim", "pinned", "gain");
    for (int way = 0; way < DIRECTION_COUNT; way++) {
        gains[way] = shimmed->pageable_rate[way] / stock->pageable_rate[way];
        machine_print_line(names[way], "%8.1f %10.1f %8.1f %7.1fx", stock->pageable_rate[way] / 1e9,
                           shimmed->pageable_rate[way] / 1e9, stock->pinned_rate[way] / 1e9,
                           gains[way]);
    }
    putchar('\n');
    if (stock->fake_driver)
        puts("This is the fake driver: these rates are simulated and say nothing about a GPU.");
    else if (gains[DIRECTION_UPLOAD] < WORTHWHILE_GAIN &&
             gains[DIRECTION_DOWNLOAD] < WORTHWHILE_GAIN)
        puts("Likely gain: none from faster copies on this machine. The report still works.");
    else
        printf("Likely gain: large pageable uploads %.1fx and downloads %.1fx as fast. A job gains "
               "only\n"
               "where it waits for such copies; 'feedshim run --mode observe -- COMMAND' tells.\n",
               gains[DIRECTION_UPLOAD], gains[DIRECTION_DOWNLOAD]);
}

static bool examine(const struct probe *question)
{
    struct probe stock = *question;
    stock.with_pinned = true;
    if (!preload_remove())
        return false;
    ask_with_progress(&stock, "Measuring the driver's own rates (1 of 2)");
    if (stock.stage == PROBE_NO_DRIVER) {
        machine_print_line("Driver", "%s", stock.error);
        return false;
    }
    machine_print_driver(&stock);
    if (stock.driver_version > DRIVER_KNOWN_VERSION)
        machine_print_line("",
                           "newer than CUDA %d.%d: a call of a new function may turn feedshim off",
                           DRIVER_KNOWN_VERSION / 1000, DRIVER_KNOWN_VERSION % 1000 / 10);
    if (stock.stage >= PROBE_GPUS_LISTED)
        machine_print_gpus(&stock);
    machine_print_limits();
    if (stock.error[0]) {
        machine_print_line("CUDA", "FAILED without feedshim: %s", stock.error);
        return false;
    }

    static struct report report;
    struct probe shimmed = *question;
    bool reported = measure_preloaded(&shimmed, &report);
    if (!print_hooks(&shimmed, reported ? &report : NULL))
        return false;
    print_rates(&stock, &shimmed);
    return true;
}

int doctor_main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], PROBE_ARGUMENT) == 0)
        return probe_main();
    struct probe question;
    if (!read_question(argc, argv, &question))
        return CLI_EXIT_USAGE;
    if (optind < argc)
        return cli_help_or_refuse((char *[]){argv[0], argv[optind]}, help);
    return examine(&question) ? EXIT_SUCCESS : EXIT_FAILURE;
}
