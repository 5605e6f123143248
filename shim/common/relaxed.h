/* Atomic access with no ordering, for values that a sampler reads and that guard nothing. */
#ifndef FEEDSHIM_COMMON_RELAXED_H
#define FEEDSHIM_COMMON_RELAXED_H

#include <stdatomic.h>
#include <stdint.h>

#define relaxed_load(object) atomic_load_explicit(object, memory_order_relaxed)
#define relaxed_store(object, value) atomic_store_explicit(object, value, memory_order_relaxed)
#define relaxed_add(object, value) atomic_fetch_add_explicit(object, value, memory_order_relaxed)

/* Cheaper than relaxed_add, and exact only with one writer. Returns the new value. */
static inline uint64_t relaxed_bump(_Atomic uint64_t *object, uint64_t amount)
{
    uint64_t value = relaxed_load(object) + amount;
    relaxed_store(object, value);
    return value;
}

#endif
