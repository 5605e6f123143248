#include "fetch/memory.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

#include "common/numbers.h"
#include "copy/workers/memcpy.h"

#define MISALIGN_TRIES 6

/* Once a mapped block has been freed, glibc takes smaller ones from its heap, and lets twice that
 * size lie free there, for blocks under 32 MiB. mallopt would do the same, but override the
 * program's own settings. */
void memory_keep_freed(void)
{
    void *volatile block = malloc(31 * MIB);
    free(block);
}

static bool is_aligned(const void *block)
{
    return (uintptr_t)block % 32 == 0;
}

/* Blocks that follow each other differ in alignment if the first has an odd multiple of 16 bytes.
 * The rejected ones are held meanwhile, or malloc would give them again. */
void memory_misalign(void **block, size_t bytes)
{
    void *rejected[MISALIGN_TRIES], *other;
    size_t count = 0;
    while (count < MISALIGN_TRIES && *block && is_aligned(*block) &&
           (other = calloc(1, bytes + 16 * count))) {
        rejected[count++] = *block;
        *block = other;
    }
    while (count)
        free(rejected[--count]);
}

void memory_stream(void *to, const void *from, size_t bytes)
{
    memcpy_streaming()(to, from, bytes);
    memcpy_fence();
}
