/* feedshim watch: shows running jobs from their JSON reports, and keeps a file of metrics. */
#include <getopt.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/cli.h"
#include "commands.h"
#include "common/clock.h"
#include "launch/collector.h"
#include "watch/textfile.h"
#include "watch/view.h"
#include "watch/words.h"

/* Of one core, for reading the files that have changed. Past that, each waits for its turn. */
#define READING_SHARE 0.15
#define LONGEST_LINE 1000

static const char help[] =
    "Usage: feedshim watch [--interval SECONDS] [--count N] [--prometheus FILE] [PATH...]\n\n"
    "Shows each process of a running job: how much its GPU has idled in the last seconds and why,\n"
    "the time of a step, and the first advice. A PATH is a report, or a folder that is searched "
    "for\n"
    "*.json. With none, it shows your jobs under 'feedshim run' on this machine.\n"
    "In a terminal, q quits and the arrow keys scroll. Elsewhere, each refresh is one line.\n\n"
    "  --interval SECONDS  between refreshes (default 1); a job saves its report every 2\n"
    "  --count N           end after N refreshes\n"
    "  --prometheus FILE   keep FILE (*.prom) current for node_exporter; it is removed at the "
    "end\n";

struct watch {
    char **paths;
    uint64_t interval_ns, count;
    const char *textfile;

    bool has_screen;
    struct board board;
    struct view view;
    char last_problem[sizeof((struct board *)0)->problem];
};

static void search_job(const char *folder, void *board)
{
    board_search(board, folder, true);
}

static void refresh(struct watch *watch)
{
    struct board *board = &watch->board;
    board_begin(board);
    if (!watch->paths[0])
        collector_find_running(search_job, board);
    for (char **path = watch->paths; *path; path++)
        board_search(board, *path, false);
    board_finish(board, whole_number(READING_SHARE * (double)watch->interval_ns));
    if (watch->textfile) {
        cli_divert_messages(board->problem, sizeof board->problem);
        board->problem_count += !textfile_write(watch->textfile, board);
        cli_divert_messages(NULL, 0);
    }
    if (watch->paths[0])
        watch->view.when_empty = "Waiting for the report of a process that has used a GPU.";
    else if (board->job > 0)
        watch->view.when_empty = "Waiting for your job to use a GPU.";
    else
        watch->view.when_empty = "None of your jobs is under 'feedshim run' on this machine. To "
                                 "watch others, name the folder of their reports.";
}

static void draw(struct watch *watch)
{
    char *lines = view_render(&watch->view, &watch->board, terminal_size(),
                              report_wants_colour(STDOUT_FILENO));
    terminal_draw(lines);
    free(lines);
}

static void print_line(struct watch *watch)
{
    const struct board *board = &watch->board;
    if (board->problem[0] && strcmp(board->problem, watch->last_problem) != 0)
        cli_message("%s", board->problem);
    memcpy(watch->last_problem, board->problem, sizeof board->problem);

    char text[4 * LONGEST_LINE + 2];
    struct screen screen = {.out = strbuf_start(text, sizeof text), .columns = LONGEST_LINE};
    char stamp[32];
    struct tm local;
    time_t now = time(NULL);
    strftime(stamp, sizeof stamp, "%F %T", localtime_r(&now, &local));
    words_one_line(&screen, board);
    printf("%s %s", stamp, text);
    fflush(stdout);
}

/* Answers keys until it is time for the next refresh. False if the watch is to end. */
static bool wait_until(struct watch *watch, uint64_t until_ns)
{
    struct view *view = &watch->view;
    for (;;) {
        enum event event = terminal_wait(until_ns);
        size_t rows = event == EVENT_UP || event == EVENT_DOWN ? 1 : view->rows_shown;
        if (event == EVENT_TIME || event == EVENT_QUIT)
            return event == EVENT_TIME;
        if (event == EVENT_UP || event == EVENT_PAGE_UP)
            view->first_row = excess_u64(view->first_row, rows);
        else if (event == EVENT_DOWN || event == EVENT_PAGE_DOWN)
            view->first_row += rows;
        draw(watch);
    }
}

static int run(struct watch *watch)
{
    watch->has_screen = terminal_start();
    if (watch->textfile) {
        cli_divert_messages(watch->last_problem, sizeof watch->last_problem);
        bool is_written = textfile_write(watch->textfile, &watch->board);
        cli_divert_messages(NULL, 0);
        if (!is_written) {
            terminal_end();
            cli_message("%s", watch->last_problem);
            return CLI_EXIT_USAGE;
        }
    }
    for (uint64_t done = 1;; done++) {
        refresh(watch);
        (watch->has_screen ? draw : print_line)(watch);
        if (done == watch->count || ferror(stdout) ||
            !wait_until(watch, watch->board.now_ns + watch->interval_ns))
            break;
    }
    if (watch->textfile)
        unlink(watch->textfile);
    int ending = terminal_end();
    if (ending) {
        signal(ending, SIG_DFL);
        raise(ending);
    }
    /* The screen has gone back to what it was, so leave the last one in its place. */
    if (watch->has_screen && watch->count > 0) {
        char *lines = view_render(&watch->view, &watch->board, terminal_size(),
                                  report_wants_colour(STDOUT_FILENO));
        fputs(lines, stdout);
        free(lines);
    }
    board_free(&watch->board);
    return EXIT_SUCCESS;
}

static bool parse_interval(const char *text, uint64_t *interval_ns)
{
    char *end;
    double seconds = strtod(text, &end);
    *interval_ns = whole_number(seconds * NS_PER_S);
    if (seconds >= 0.05 && seconds <= 3600 && end[*end == 's'] == '\0')
        return true;
    cli_message("--interval takes seconds from 0.05 to 3600, not '%s'", text);
    return false;
}

static bool parse_count(const char *text, uint64_t *count)
{
    if (units_parse_count(text, count) == UNITS_OK && *count > 0)
        return true;
    cli_message("--count takes a whole number from 1 up, not '%s'", text);
    return false;
}

int watch_main(int argc, char **argv)
{
    static const struct option flags[] = {
        {"interval", required_argument, NULL, 'i'},
        {"count", required_argument, NULL, 'c'},
        {"prometheus", required_argument, NULL, 'p'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    struct watch watch = {.interval_ns = NS_PER_S};
    for (int flag; (flag = getopt_long(argc, argv, ":h", flags, NULL)) != -1;) {
        bool is_valid;
        if (flag == 'i')
            is_valid = parse_interval(optarg, &watch.interval_ns);
        else if (flag == 'c')
            is_valid = parse_count(optarg, &watch.count);
        else if (flag == 'p')
            is_valid = textfile_is_usable(watch.textfile = optarg);
        else
            return cli_answer_flag(flag, argv, help);
        if (!is_valid)
            return CLI_EXIT_USAGE;
    }
    watch.paths = argv + optind;
    return run(&watch);
}
