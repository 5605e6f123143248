/* Lays the board out on a terminal of any size. */
#ifndef FEEDSHIM_WATCH_VIEW_H
#define FEEDSHIM_WATCH_VIEW_H

#include "watch/board.h"
#include "watch/terminal.h"

struct view {
    const char *when_empty; /* what to say in place of the table */
    size_t first_row;       /* scrolled to; view_render keeps it in range */
    size_t rows_shown;      /* by the last view_render */
};

/* At most size.lines lines of at most size.columns. The caller frees the text. */
char *view_render(struct view *view, const struct board *board, struct size size, bool colour);

#endif
