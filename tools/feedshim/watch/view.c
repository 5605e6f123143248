#include "watch/view.h"

#include <stdlib.h>
#include <string.h>

#include "cli/cli.h"
#include "job/job.h"
#include "watch/words.h"

#define WIDEST 400
#define TALLEST 500
#define BYTES_PER_COLUMN 8 /* UTF-8, and colours */
#define ADVICE_INDENT 4

enum {
    IDLE_WIDTH = 5,
    TIME_WIDTH = 9,
    LONGEST_NAME = 16,
    SHORTEST_HISTORY = 8,
    BRIEF_CAUSE = 20, /* "no launch for 12.3 s" */
    FULL_CAUSE = 40,  /* with a file and a line */
};

/* Each column's width with the space after it; 0 if it is left out. The cause gets the rest. */
struct layout {
    unsigned name, program, host, history, step, span;
};

static const char *program_of(const struct report *process)
{
    return process->script[0] ? process->script : process->program;
}

static unsigned grant(unsigned *room, unsigned width, unsigned to_spare)
{
    if (*room < width + to_spare)
        return 0;
    *room -= width;
    return width;
}

/* Columns get room in the order of their worth. One that says the same in every row gets none. */
static struct layout lay_out(const struct board *board, unsigned columns)
{
    size_t name = strlen("process");
    size_t program = 0;
    size_t host = 0;
    bool programs_differ = false;
    bool hosts_differ = false;
    bool has_steps = false;
    const struct track *first = board->rows[0].track;
    for (size_t i = 0; i < board->row_count; i++) {
        const struct track *track = board->rows[i].track;
        name = max_u64(name, strlen(job_name(track->latest).text));
        program = max_u64(program, strlen(program_of(track->latest)));
        host = max_u64(host, strlen(track->latest->host));
        programs_differ |= track->job != first->job ||
                           strcmp(program_of(track->latest), program_of(first->latest)) != 0;
        hosts_differ |= strcmp(track->latest->host, first->latest->host) != 0;
        has_steps |= track->latest->loader_count > 0;
    }
    struct layout layout = {.name = (unsigned)name + 3};
    unsigned room = (unsigned)excess_u64(columns, layout.name + IDLE_WIDTH);
    layout.history = grant(&room, SHORTEST_HISTORY + 3, BRIEF_CAUSE);
    layout.step = has_steps ? grant(&room, TIME_WIDTH, BRIEF_CAUSE) : 0;
    if (programs_differ)
        layout.program =
            grant(&room, (unsigned)clamp_u64(program, 7, LONGEST_NAME) + 1, BRIEF_CAUSE);
    if (hosts_differ)
        layout.host = grant(&room, (unsigned)clamp_u64(host, 4, LONGEST_NAME) + 1, 30);
    layout.span = grant(&room, TIME_WIDTH, FULL_CAUSE);
    if (layout.history)
        layout.history += (unsigned)min_u64(excess_u64(room, FULL_CAUSE) * 2 / 3,
                                            TRACK_HISTORY - SHORTEST_HISTORY);
    return layout;
}

static void put_name(struct screen *screen, unsigned width, const char *text)
{
    unsigned end = screen->column + width;
    if (width > 0)
        screen_print(screen, "%s", format_tail(text, width - 1).text);
    screen_pad(screen, end);
}

static void put_figure(struct screen *screen, unsigned width, const char *text)
{
    if (width > 0)
        screen_print(screen, "%*s ", (int)width - 1, text);
}

static void put_heading(struct screen *screen, const struct layout *layout)
{
    screen_style(screen, STYLE_LABEL);
    put_name(screen, layout->name, "  process");
    put_name(screen, layout->program, "program");
    put_name(screen, layout->host, "host");
    put_figure(screen, IDLE_WIDTH, "idle");
    put_figure(screen, layout->span, "of last");
    put_name(screen, layout->history, layout->history > 17 ? " _ busy  # idle" : " history");
    put_figure(screen, layout->step, "step");
    screen_print(screen, "mostly");
    screen_style(screen, STYLE_PLAIN);
    screen_end_line(screen);
}

static void put_history(struct screen *screen, unsigned width, const struct track *track)
{
    if (width == 0)
        return;
    char marks[TRACK_HISTORY + 1] = "";
    size_t count = min_u64(track->history_count, width - 3);
    for (size_t i = 0; i < count; i++)
        marks[i] = format_idle_mark(track->history[track->history_count - count + i]);
    screen_print(screen, "|%*s| ", (int)width - 3, marks);
}

/* Returns whether the cause had to be shortened. */
static bool put_row(struct screen *screen, const struct layout *layout, const struct row *row)
{
    const struct track *track = row->track;
    bool is_stalled = track->state < TRACK_RUNNING;
    bool has_figures = track->latest->window_ns > 0;
    screen_style(screen, is_stalled || row->is_straggler ? STYLE_BAD : STYLE_PLAIN);
    screen_print(screen, "%s", is_stalled ? "! " : (row->is_straggler ? "> " : "  "));
    put_name(screen, layout->name - 2, job_name(track->latest).text);
    put_name(screen, layout->program, program_of(track->latest));
    put_name(screen, layout->host, track->latest->host);
    put_figure(screen, IDLE_WIDTH, has_figures ? format_percent(track->idle_share).text : "-");
    put_figure(screen, layout->span, has_figures ? format_time(track->span_ns).text : "-");
    put_history(screen, layout->history, track);
    put_figure(screen, layout->step, words_step(track).text);
    struct sentence cause = words_cause(track, false);
    bool is_brief = screen->column + strlen(cause.text) > screen->columns;
    screen_print(screen, "%s", words_cause(track, is_brief).text);
    screen_style(screen, STYLE_PLAIN);
    screen_end_line(screen);
    return is_brief;
}

/* Under a row: its advice, or where it has stalled if the row had no room for that. */
static void put_remark(struct screen *screen, const struct track *track, bool was_brief,
                       struct sentence *above)
{
    bool is_stalled = track->state < TRACK_RUNNING;
    struct sentence remark =
        is_stalled && was_brief ? words_whereabouts(track) : words_advice(track);
    if (remark.text[0]) {
        screen_pad(screen, ADVICE_INDENT);
        screen_paragraph(screen, strcmp(remark.text, above->text) ? remark.text : "As above.",
                         ADVICE_INDENT);
    }
    *above = remark;
}

/* Rows while they fit above line `end`: all with their remarks, or `only` that one. Returns how
 * many. */
static size_t put_rows(struct screen *screen, const struct layout *layout, const struct row *rows,
                       size_t count, const struct track *only, unsigned end)
{
    struct sentence above = {""};
    size_t shown = 0;
    for (; shown < count && screen->lines < end; shown++) {
        bool was_brief = put_row(screen, layout, &rows[shown]);
        if (!only || rows[shown].track == only)
            put_remark(screen, rows[shown].track, was_brief, &above);
    }
    return shown;
}

static void go_back(struct screen *screen, const struct screen *mark)
{
    *screen = *mark;
    screen->out.buffer[screen->out.length] = '\0';
}

static void cut_to(struct screen *screen, unsigned lines)
{
    char *end = screen->out.buffer;
    for (unsigned line = 0; line < lines && *end; line++)
        end += strcspn(end, "\n") + (strchr(end, '\n') != NULL);
    *end = '\0';
    screen->out.length = (size_t)(end - screen->out.buffer);
    screen->lines = (unsigned)min_u64(screen->lines, lines);
}

/* The worst rows first, from where the user has scrolled to, and a line that says so. */
static void put_page(struct screen *screen, struct view *view, const struct layout *layout,
                     const struct row *rows, size_t count, unsigned end)
{
    size_t first = view->first_row = min_u64(view->first_row, count - 1);
    unsigned last = end > 3 ? end - 1 : end;
    view->rows_shown =
        put_rows(screen, layout, rows + first, count - first, rows[first].track, last);
    cut_to(screen, last);
    screen_style(screen, STYLE_LABEL);
    screen_item(screen, "%zu-%zu of %s", first + 1, first + view->rows_shown,
                format_count(count).text);
    screen_item(screen, "worst first");
    screen_item(screen, "arrows scroll");
    screen_item(screen, "q quits");
    screen_style(screen, STYLE_PLAIN);
    screen_end_line(screen);
}

/* All rows by rank, if they fit with every remark, or else with that of the worst. */
static void put_table(struct screen *screen, struct view *view, const struct board *board,
                      unsigned end)
{
    struct layout layout = lay_out(board, screen->columns);
    size_t count = board->row_count;
    if (end > 3)
        put_heading(screen, &layout);
    const struct screen top = *screen;
    struct row *worst = words_worst_first(board);
    const struct track *remarked[] = {NULL, worst[0].track};
    bool fits = false;
    for (size_t i = 0; i < 2 && !fits && count < end; i++) {
        view->rows_shown = put_rows(screen, &layout, board->rows, count, remarked[i], end);
        fits = view->rows_shown == count && screen->lines <= end;
        if (!fits)
            go_back(screen, &top);
    }
    if (fits)
        view->first_row = 0;
    else
        put_page(screen, view, &layout, worst, count, end);
    free(worst);
}

char *view_render(struct view *view, const struct board *board, struct size size, bool colour)
{
    unsigned columns = (unsigned)min_u64(size.columns, WIDEST);
    unsigned lines = (unsigned)min_u64(size.lines, TALLEST);
    size_t bytes =
        (size_t)(lines + 1) * (columns + 8) * BYTES_PER_COLUMN + 2 * sizeof(struct sentence);
    struct screen screen = {
        .out = strbuf_start(cli_allocate(bytes, 1), bytes), .colour = colour, .columns = columns};
    screen_style(&screen, STYLE_BOLD);
    if (columns >= 40)
        screen_print(&screen, "feedshim: ");
    words_summary(&screen, board);
    screen_style(&screen, STYLE_PLAIN);
    screen_end_line(&screen);

    unsigned end = board->problem[0] && lines > 4 ? lines - 1 : lines;
    if (board->row_count > 0)
        put_table(&screen, view, board, end);
    else
        screen_paragraph(&screen, view->when_empty, 0);
    if (board->problem_count > 1)
        screen_print(&screen, "%zu problems, such as ", board->problem_count);
    if (board->problem[0])
        screen_paragraph(&screen, board->problem, 0);
    cut_to(&screen, lines);
    return screen.out.buffer;
}
