/* All the report files that are being watched, kept current at a bounded cost. */
#ifndef FEEDSHIM_WATCH_BOARD_H
#define FEEDSHIM_WATCH_BOARD_H

#include "watch/track.h"

struct row {
    const struct track *track;
    bool is_straggler;
};

struct board {
    struct track **tracks; /* by path */
    size_t track_count, sorted_count;
    unsigned job; /* of the files that are being added */
    uint64_t now_ns;

    /* One for each process that has used a GPU: by job, the running ones first, then by rank. */
    struct row *rows;
    size_t row_count;
    char problem[512]; /* with one of the paths or files, or empty */
    size_t problem_count;
};

/* A refresh is board_begin, board_search for each path, and board_finish. */
void board_begin(struct board *board);
void board_search(struct board *board, const char *path, bool is_another_job);
/* Forgets the files that have gone. Reads all the new ones; then, for at most `cpu_ns`, those that
 * have changed, the longest unread first. */
void board_finish(struct board *board, uint64_t cpu_ns);

void board_free(struct board *board);

#endif
