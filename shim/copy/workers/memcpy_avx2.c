#include "copy/workers/memcpy.h"

#if defined(__x86_64__)

#include <immintrin.h>
#include <stdint.h>
#include <string.h>

#include "common/numbers.h"

#define LINE 64
/* The hardware prefetcher stops at the end of each page. */
#define PREFETCH_DISTANCE 4096

__attribute__((target("avx2"))) void memcpy_avx2(char *to, const char *from, size_t bytes)
{
    size_t head = -(uintptr_t)to % LINE;
    size_t done = min_u64(head, bytes);
    memcpy(to, from, done);
    for (; bytes - done >= LINE; done += LINE) {
        if (bytes - done > PREFETCH_DISTANCE) {
            _mm_prefetch(from + done + PREFETCH_DISTANCE, _MM_HINT_T1);
        }
        __m256i low = _mm256_loadu_si256((const __m256i *)(from + done));
        __m256i high = _mm256_loadu_si256((const __m256i *)(from + done + LINE / 2));
        _mm256_stream_si256((__m256i *)(to + done), low);
        _mm256_stream_si256((__m256i *)(to + done + LINE / 2), high);
    }
    memcpy(to + done, from + done, bytes - done);
}

#endif
