/* What the DataLoader layer measures for each loader. Python's threads write it, under
 * LOCK_LOADERS. In a forked child all of this does nothing. */
#ifndef FEEDSHIM_STATS_RECORDS_LOADERS_H
#define FEEDSHIM_STATS_RECORDS_LOADERS_H

#include "stats/records/loops.h"

/* Returns a new loader's slot. Once the table is full, the last slot stands for all later ones. */
unsigned loaders_open(void);

/* `key` is a JSON key of REPORT_LOADER_FIELDS. Times are in nanoseconds. */
void loaders_add(unsigned slot, const char *key, uint64_t amount);
void loaders_set(unsigned slot, const char *key, uint64_t value);
void loaders_raise(unsigned slot, const char *key, uint64_t value); /* unless it is higher */
void loaders_set_text(unsigned slot, const char *key, const char *text);
uint64_t loaders_get(unsigned slot, const char *key); /* a count */

/* Samples of a worker that was inside this function. */
void loaders_add_function(unsigned slot, const char *name, uint64_t samples);

/* A worker's fetch, with the members of struct fetch_cost. */
void loaders_add_fetch(unsigned slot, unsigned worker, uint64_t wall_ns, uint64_t cpu_ns,
                       uint64_t no_core_ns, uint64_t helper_cpu_ns);

/* Around each iter() and next() of the loop's, on its thread. */
void loaders_wait_begin(unsigned slot);
void loaders_wait_end(unsigned slot, bool has_batch, enum wait_kind kind);
/* Between those two: the thread enters or leaves the loader's sampler. */
void loaders_note_sampler(bool is_entering);

/* The batches of all loaders so far. */
uint64_t loaders_batches(void);
bool loaders_are_awaited(void);
/* For the sampler: a GPU sat idle for the host this long. That counts against the loader that is
 * being waited for, if one is, once more work has confirmed that it lies within the window. */
void loaders_note_idle(uint64_t length_ns);
void loaders_confirm_idle(void);

/* Each loader's `steady` still holds warm-up, for steady_fill to take off. */
void loaders_fill(struct report *report);
/* After that: the median and p95 of each loader's steady steps. One caller at a time. */
void loaders_fill_steps(struct report *report);

#endif
