/* Collects one row's samples from all processes, and prints them as a line of JSON. */
#ifndef FEEDSHIM_BENCH_TALLY_H
#define FEEDSHIM_BENCH_TALLY_H

#include <stddef.h>
#include <stdint.h>

#include "variants.h"

enum {
    TALLY_SAMPLES_PER_ROUND = 48, /* the most that a variant may add in one process */
};

/* Before crowd_start. */
void tally_open(void);

/* Names the GPU. After variants_start. */
void tally_print_header(bool gpu_occupied);

void tally_add(enum variant variant, double seconds);

/* Call around `operations` operations, to charge them the CPU time of all the process's threads. */
uint64_t tally_cpu_begin(void);
void tally_cpu_end(enum variant variant, uint64_t begin, unsigned operations);

/* Stock and feedshim have each had a turn. All processes call this, and all learn whether the two
 * are still too close to call, with time and space for more samples. */
bool tally_end_round(void);

void tally_wrong_bytes(enum variant variant);

/* Prints the row and clears it. All processes call this. `bytes` is 0 unless the row copies. */
void tally_print_row(const char *name, size_t bytes);

/* Whether any row so far had wrong bytes. */
bool tally_failed(void);

/* Lets workers stop spinning: the kernel books a thread's CPU time when it goes to sleep. */
void tally_settle(void);

#endif
