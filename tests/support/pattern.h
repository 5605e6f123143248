/* Test data: a byte pattern in which misplaced bytes show, and a checksum of any bytes. The
 * kernels `fill` and `checksum` compute the same. */
#ifndef FEEDSHIM_SUPPORT_PATTERN_H
#define FEEDSHIM_SUPPORT_PATTERN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define GIB ((size_t)1 << 30)

void pattern_fill(void *to, size_t bytes, uint64_t seed);

/* The offset of the first byte that pattern_fill would not have written, or `bytes`. */
size_t pattern_mismatch(const void *data, size_t bytes, uint64_t seed);

static inline bool pattern_matches(const void *data, size_t bytes, uint64_t seed)
{
    return pattern_mismatch(data, bytes, seed) == bytes;
}

uint64_t pattern_checksum(const void *data, size_t bytes);

#endif
