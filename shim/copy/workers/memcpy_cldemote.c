#include "copy/workers/memcpy.h"

#if defined(__x86_64__)

#include <immintrin.h>

#include "common/numbers.h"

#define LINE 64
/* Source and destination of one step fit the first-level cache. */
#define STEP 16384

__attribute__((target("cldemote"))) void memcpy_cldemote(char *to, const char *from, size_t bytes)
{
    for (size_t done = 0; done < bytes; done += STEP) {
        size_t step = min_u64(bytes - done, STEP);
        char *cursor = to + done;
        const char *source = from + done;
        size_t left = step;
        /* rep movsb writes whole cache lines without reading them from memory first. */
        __asm__ volatile("rep movsb" : "+D"(cursor), "+S"(source), "+c"(left) : : "memory");
        for (size_t at = done; at < done + step; at += LINE) {
            if (at + step < bytes) {
                _mm_prefetch(from + at + step, _MM_HINT_T1);
            }
            _cldemote(to + at);
        }
    }
}

#endif
