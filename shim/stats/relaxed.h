/* Atomic access with no ordering, for values that a sampler reads and that guard nothing. */
#ifndef FEEDSHIM_STATS_RELAXED_H
#define FEEDSHIM_STATS_RELAXED_H

#include <stdatomic.h>

#define relaxed_load(object) atomic_load_explicit(object, memory_order_relaxed)
#define relaxed_store(object, value) atomic_store_explicit(object, value, memory_order_relaxed)
#define relaxed_add(object, value) atomic_fetch_add_explicit(object, value, memory_order_relaxed)

#endif
