/* The measurements. */
#ifndef FEEDSHIM_BENCH_ROWS_H
#define FEEDSHIM_BENCH_ROWS_H

#include "buffers.h"

struct row {
    char name[32];
    void (*run)(const struct row *row);
    size_t span; /* what it needs of buffers_create; 0: no buffers */
    enum direction direction;
    struct shape shape;
    bool gaps;
};

/* copies.c */
size_t copies_span(const struct row *row);
void copies_warm_up(size_t bytes);
void copies_run(const struct row *row);

/* launches.c. The start loads the kernels, and says whether another process occupies the GPU. */
bool launches_start(void);
void launches_run_calls(const struct row *row);
void launches_run_loop(const struct row *row);
void launches_run_allocating(const struct row *row);

#endif
