/* A small seeded generator, the same on every machine. */
#ifndef FEEDSHIM_TESTS_FAKECUDA_RANDOM_H
#define FEEDSHIM_TESTS_FAKECUDA_RANDOM_H

#include <stdint.h>

/* A Weyl sequence through two multiply-and-fold rounds: any state will do, zero too. */
static inline uint64_t random_next(uint64_t *state)
{
    const uint64_t golden = 0x9e3779b97f4a7c15ULL;
    uint64_t value = *state += golden;
    for (int round = 0; round < 2; round++)
        value = (value ^ (value >> 31)) * golden;
    return value ^ (value >> 32);
}

static inline uint64_t random_below(uint64_t *state, uint64_t bound)
{
    return random_next(state) % bound;
}

#endif
