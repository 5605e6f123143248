/* Small arithmetic that many modules need.
 * Pure functions: any thread, no lock. */
#ifndef FEEDSHIM_COMMON_NUMBERS_H
#define FEEDSHIM_COMMON_NUMBERS_H

#include <stddef.h>
#include <stdint.h>

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)

/* For sizes, counts and nanoseconds alike: size_t has 64 bits on every supported machine. */
static inline uint64_t min_u64(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t max_u64(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

/* a - b, or 0 if b is larger. */
static inline uint64_t excess_u64(uint64_t a, uint64_t b)
{
    return a > b ? a - b : 0;
}

static inline uint64_t clamp_u64(uint64_t value, uint64_t low, uint64_t high)
{
    return min_u64(max_u64(value, low), high);
}

/* fmin would make the library depend on libm. */
static inline double min_double(double a, double b)
{
    return a < b ? a : b;
}

static inline double max_double(double a, double b)
{
    return a > b ? a : b;
}

static inline void *as_pointer(uint64_t address)
{
    return (void *)(uintptr_t)address; // NOLINT(performance-no-int-to-ptr)
}

/* part / whole, or 0 if there is no whole. */
static inline double share_of(uint64_t part, uint64_t whole)
{
    return whole ? (double)part / (double)whole : 0;
}

/* Rounds to the nearest value in range. */
static inline uint64_t whole_number(double value)
{
    if (value >= 0x1p64)
        return UINT64_MAX;
    return value > 0 ? (uint64_t)(value + 0.5) : 0;
}

#endif
