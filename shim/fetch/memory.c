#include "fetch/memory.h"

#include <stdlib.h>

#include "common/numbers.h"
#include "copy/workers/memcpy.h"

/* Once a mapped block has been freed, glibc takes smaller ones from its heap, and lets twice that
 * size lie free there. mallopt would do the same, but override the program's own settings. */
void memory_keep_freed(void)
{
    void *volatile block = malloc(16 * MIB);
    free(block);
}

void memory_stream(void *to, const void *from, size_t bytes)
{
    memcpy_streaming()(to, from, bytes);
    memcpy_fence();
}
