/* The command line of copybench. */
#ifndef FEEDSHIM_BENCH_SETTINGS_H
#define FEEDSHIM_BENCH_SETTINGS_H

#include <stdbool.h>
#include <stddef.h>

enum {
    MAX_ROUNDS = 100,
    MAX_PROCESSES = 8,
};

struct settings {
    unsigned rounds;
    unsigned close_ms;
    unsigned cores; /* 0: all that the process may use */
    unsigned processes;
    size_t max_bytes;
    bool busy;
    bool blocking;
    bool list;
    bool identify;
    char **patterns; /* ends with NULL */
};

extern struct settings settings;

/* Exits on a bad command line. */
void settings_parse(int argc, char **argv);

bool settings_select(const char *row);

#endif
