#include "watch/board.h"

#include <stdlib.h>
#include <string.h>

#include "cli/cli.h"
#include "common/clock.h"
#include "common/text.h"
#include "job/load.h"
#include "job/straggler.h"

static int by_path(const void *a, const void *b)
{
    return strcmp((*(struct track *const *)a)->path, (*(struct track *const *)b)->path);
}

static int longest_unread_first(const void *a, const void *b)
{
    return ORDER_OF((*(struct track *const *)a)->read_at_ns,
                    (*(struct track *const *)b)->read_at_ns);
}

static int by_process_then_newest(const void *left, const void *right)
{
    const struct track *a = ((const struct row *)left)->track;
    const struct track *b = ((const struct row *)right)->track;
    return job_by_identity_then_newest(&a->latest, &b->latest);
}

static int by_job_then_running(const void *left, const void *right)
{
    const struct track *a = ((const struct row *)left)->track;
    const struct track *b = ((const struct row *)right)->track;
    int order = ORDER_OF(a->job, b->job);
    order = order ? order : ORDER_OF(track_is_live(b), track_is_live(a));
    return order ? order : job_identity_order(a->latest, b->latest);
}

void board_begin(struct board *board)
{
    board->now_ns = clock_now_ns();
    board->job = 0;
    board->problem[0] = '\0';
    board->problem_count = 0;
    for (size_t i = 0; i < board->track_count; i++)
        board->tracks[i]->is_listed = false;
}

static void note_file(const char *path, const struct stat *version, void *context)
{
    struct board *board = context;
    const struct track *wanted = &(struct track){.path = (char *)path};
    struct track **found =
        board->sorted_count == 0
            ? NULL
            : bsearch(&wanted, board->tracks, board->sorted_count, sizeof(struct track *), by_path);
    if (!found) {
        board->tracks = cli_check_memory(
            reallocarray(board->tracks, board->track_count + 1, sizeof(struct track *)));
        found = &board->tracks[board->track_count++];
        *found = track_new(path);
    }
    (*found)->is_listed = true;
    (*found)->job = board->job;
    track_note_version(*found, version, board->now_ns);
}

void board_search(struct board *board, const char *path, bool is_another_job)
{
    board->job += is_another_job;
    cli_divert_messages(board->problem, sizeof board->problem);
    board->problem_count += job_find_files(path, note_file, board);
    cli_divert_messages(NULL, 0);
}

static void forget_unlisted(struct board *board)
{
    size_t kept = 0;
    for (size_t i = 0; i < board->track_count; i++) {
        if (board->tracks[i]->is_listed)
            board->tracks[kept++] = board->tracks[i];
        else
            track_free(board->tracks[i]);
    }
    board->track_count = board->sorted_count = kept;
}

static void read_changed(struct board *board, uint64_t cpu_ns)
{
    uint64_t end_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) + cpu_ns;
    qsort(board->tracks, board->track_count, sizeof(struct track *), longest_unread_first);
    for (size_t i = 0; i < board->track_count; i++) {
        struct track *track = board->tracks[i];
        if (!track->is_unread)
            continue;
        if (track->read_at_ns > 0 && clock_read_ns(CLOCK_THREAD_CPUTIME_ID) > end_ns)
            break;
        track_read(track, board->now_ns);
    }
    qsort(board->tracks, board->track_count, sizeof(struct track *), by_path);
}

/* Among the rows of one job, by the last seconds of those that are at work. */
static void mark_straggler(struct row *rows, size_t count)
{
    struct job *job = cli_allocate(1, sizeof *job);
    job->processes = cli_allocate(count, sizeof(struct report *));
    for (size_t i = 0; i < count; i++)
        if (rows[i].track->state == TRACK_RUNNING)
            job->processes[job->count++] = rows[i].track->recent;
    if (job->count > 1) {
        job_survey(job);
        job_find_straggler(job);
    }
    for (size_t i = 0; i < count; i++)
        rows[i].is_straggler = rows[i].track->recent == job->straggler;
    free(job->processes);
    free(job);
}

static void make_rows(struct board *board)
{
    free(board->rows);
    struct row *rows = board->rows = cli_allocate(board->track_count, sizeof *rows);
    size_t count = 0;
    for (size_t i = 0; i < board->track_count; i++)
        if (board->tracks[i]->latest && job_used_gpu(board->tracks[i]->latest))
            rows[count++].track = board->tracks[i];

    /* One process may have several files: copies, or snapshots from different times. */
    qsort(rows, count, sizeof *rows, by_process_then_newest);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (kept == 0 || job_identity_order(rows[kept - 1].track->latest, rows[i].track->latest))
            rows[kept++] = rows[i];
        else if (rows[kept - 1].track->state == TRACK_GONE && track_is_live(rows[i].track))
            rows[kept - 1] = rows[i];
    }
    board->row_count = kept;

    qsort(rows, kept, sizeof *rows, by_job_then_running);
    for (size_t first = 0, end = 0; first < kept; first = end) {
        while (end < kept && rows[end].track->job == rows[first].track->job)
            end++;
        mark_straggler(rows + first, end - first);
    }
}

void board_finish(struct board *board, uint64_t cpu_ns)
{
    forget_unlisted(board);
    if (board->track_count > 0)
        read_changed(board, cpu_ns);
    for (size_t i = 0; i < board->track_count; i++) {
        struct track *track = board->tracks[i];
        track_update(track, board->now_ns);
        if (track->problem[0] && board->problem_count++ == 0)
            text_set(board->problem, sizeof board->problem, track->problem);
    }
    make_rows(board);
}

void board_free(struct board *board)
{
    for (size_t i = 0; i < board->track_count; i++)
        track_free(board->tracks[i]);
    free(board->tracks);
    free(board->rows);
}
