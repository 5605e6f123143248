/* Both work on little-endian 8-byte words, counted from the start of the buffer. */
#include "pattern.h"

#include <string.h>

#define WORD sizeof(uint64_t)

/* A bijection; kernels.ptx repeats it. */
static uint64_t mix(uint64_t value)
{
    value *= 0x9E3779B97F4A7C15ULL;
    return value ^ (value >> 29);
}

static uint64_t pattern_word(uint64_t seed, size_t offset)
{
    return mix(((seed + 1) << 40) + (offset / WORD));
}

void pattern_fill(void *to, size_t bytes, uint64_t seed)
{
    size_t offset = 0;
    for (; offset + WORD <= bytes; offset += WORD) {
        uint64_t word = pattern_word(seed, offset);
        memcpy((char *)to + offset, &word, WORD);
    }
    uint64_t last = pattern_word(seed, offset);
    if (offset < bytes)
        memcpy((char *)to + offset, &last, bytes - offset);
}

size_t pattern_mismatch(const void *data, size_t bytes, uint64_t seed)
{
    const uint8_t *actual = data;
    size_t offset = 0;
    for (; offset + WORD <= bytes; offset += WORD) {
        uint64_t word;
        memcpy(&word, actual + offset, WORD);
        if (word != pattern_word(seed, offset))
            break;
    }
    while (offset < bytes &&
           actual[offset] == (uint8_t)(pattern_word(seed, offset) >> (8 * (offset % WORD))))
        offset++;
    return offset;
}

/* A sum, so that GPU threads can add their parts in any order. */
uint64_t pattern_checksum(const void *data, size_t bytes)
{
    uint64_t sum = 0;
    size_t offset = 0;
    for (; offset + WORD <= bytes; offset += WORD) {
        uint64_t word;
        memcpy(&word, (const char *)data + offset, WORD);
        sum += mix(word ^ mix(offset + 1));
    }
    if (offset < bytes) {
        uint64_t last = 0;
        memcpy(&last, (const char *)data + offset, bytes - offset);
        sum += mix(last ^ mix(offset + 1));
    }
    return sum;
}
