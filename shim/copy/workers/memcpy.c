#include "copy/workers/memcpy.h"

#include <string.h>

#if defined(__x86_64__)
#include <cpuid.h>
#endif

void memcpy_portable(char *to, const char *from, size_t bytes)
{
    memcpy(to, from, bytes);
}

memcpy_fn *memcpy_streaming(void)
{
#if defined(__x86_64__)
    if (__builtin_cpu_supports("avx2"))
        return memcpy_avx2;
#endif
    return memcpy_portable;
}

memcpy_fn *memcpy_to_shared_cache(void)
{
#if defined(__x86_64__)
    enum {
        FEATURES_LEAF = 7,
        HAS_CLDEMOTE = 1 << 25
    };
    unsigned eax, ebx, ecx, edx;
    if (__get_cpuid_count(FEATURES_LEAF, 0, &eax, &ebx, &ecx, &edx) && ecx & HAS_CLDEMOTE)
        return memcpy_cldemote;
#endif
    return NULL;
}

void memcpy_fence(void)
{
#if defined(__x86_64__)
    __builtin_ia32_sfence();
#endif
}
