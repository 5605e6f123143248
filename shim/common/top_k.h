/* Keeps the largest few items in a sorted array. No state: the caller guards the array. */
#ifndef FEEDSHIM_COMMON_TOP_K_H
#define FEEDSHIM_COMMON_TOP_K_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* `items` holds `count` structs of `size` bytes, largest first by the uint64_t at `key_offset`.
 * Inserts a copy of `item` after those with an equal key, dropping the smallest if there would be
 * more than `capacity`. Returns the new count. */
static inline size_t top_k_insert(void *items, size_t count, size_t capacity, const void *item,
                                  size_t size, size_t key_offset)
{
    char *slots = items;
    uint64_t key = *(const uint64_t *)((const char *)item + key_offset);
    size_t place = count;
    while (place > 0 && *(const uint64_t *)(slots + (place - 1) * size + key_offset) < key)
        place--;
    if (place == capacity)
        return count;
    count += count < capacity;
    memmove(slots + (place + 1) * size, slots + place * size, (count - 1 - place) * size);
    memcpy(slots + place * size, item, size);
    return count;
}

#endif
