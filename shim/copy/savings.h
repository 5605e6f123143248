/* Where all cores are busy, a copy worker that is descheduled holds its copy up for a time slice.
 * This adds up what the workers have saved lately, less such stalls, and rests them for a while
 * once the stalls outweigh the rest. Any thread, signal handlers included. No lock: a race costs
 * only speed. */
#ifndef FEEDSHIM_COPY_SAVINGS_H
#define FEEDSHIM_COPY_SAVINGS_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* All zero at first. */
struct savings {
    _Atomic int64_t balance_ns;
    atomic_uint copies_to_rest;
};

/* `saved_ns` is negative for a loss. True if a rest begins. */
bool savings_add(struct savings *savings, int64_t saved_ns);

/* Once for each copy: whether it is to be made without the workers. */
bool savings_take_rest(struct savings *savings);

#endif
