/* Builds lines for a terminal. Control characters become "?", and lines are cut at
 * the screen's width. A screen belongs to the thread that made it; there is no lock. */
#ifndef FEEDSHIM_REPORT_SCREEN_H
#define FEEDSHIM_REPORT_SCREEN_H

#include "common/strbuf.h"

#define SCREEN_COLUMNS 100
#define SCREEN_INDENT 12 /* where the text after a label starts */

#define STYLE_PLAIN "0"
#define STYLE_BOLD "1"
#define STYLE_GOOD "1;32"
#define STYLE_BAD "1;33"
#define STYLE_LABEL "36"

struct screen {
    struct strbuf out;
    bool colour;
    unsigned columns; /* its width; 0 stands for SCREEN_COLUMNS */
    unsigned column, lines;
    bool in_list; /* this line has an item */
};

/* Whether text for `descriptor` gets colour: a terminal, no NO_COLOR, and TERM is not dumb. */
bool report_wants_colour(int descriptor);

void screen_print(struct screen *screen, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* Adds an item to the line, after "; " unless it is the first. Leaves out one that does not fit. */
void screen_item(struct screen *screen, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* Wraps `text` at spaces, and indents the lines after the first. A word that is too long for a line
 * ends in "...". The second also ends the last line. */
void screen_words(struct screen *screen, const char *text, unsigned indent);
void screen_paragraph(struct screen *screen, const char *text, unsigned indent);
void screen_label(struct screen *screen, const char *label);
void screen_pad(struct screen *screen, unsigned column);
void screen_style(struct screen *screen, const char *style);
void screen_end_line(struct screen *screen);

#endif
