/* The terminal while `watch` has it, and the signals and keys that end or steer the watch. */
#ifndef FEEDSHIM_WATCH_TERMINAL_H
#define FEEDSHIM_WATCH_TERMINAL_H

#include <stdbool.h>
#include <stdint.h>

enum event {
    EVENT_TIME,
    EVENT_REDRAW,
    EVENT_QUIT,
    EVENT_UP,
    EVENT_DOWN,
    EVENT_PAGE_UP,
    EVENT_PAGE_DOWN,
};

struct size {
    unsigned columns, lines;
};

/* Catches the signals that end a program. Takes over the screen, and returns true, if stdout is a
 * terminal that can be drawn on and this process is in its foreground. */
bool terminal_start(void);
/* Gives the screen back as it was. Returns the signal that ended the watch, or 0. */
int terminal_end(void);

struct size terminal_size(void);
/* Replaces the screen with these lines, which must fit. */
void terminal_draw(const char *lines);

/* Waits for a key, a signal, or this time on the monotonic clock. */
enum event terminal_wait(uint64_t until_ns);

#endif
