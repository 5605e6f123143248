/* The 64-bit FNV-1a hash. It is not collision-resistant. No state, so any thread may call it. */
#ifndef FEEDSHIM_COMMON_HASH_H
#define FEEDSHIM_COMMON_HASH_H

#include <stddef.h>
#include <stdint.h>

#define HASH_START UINT64_C(0xcbf29ce484222325)

/* Extends `hash`, which is HASH_START or an earlier result, by `size` bytes. */
static inline uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ ((const unsigned char *)bytes)[i]) * UINT64_C(0x100000001b3);
    return hash;
}

#endif
