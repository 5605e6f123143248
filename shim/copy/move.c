#include "copy/move.h"

#include <string.h>

void move_portable(char *to, const char *from, size_t bytes)
{
    memcpy(to, from, bytes);
}

move_fn *move_streaming(void)
{
#if defined(__x86_64__)
    if (__builtin_cpu_supports("avx2"))
        return move_avx2;
#endif
    return move_portable;
}

void move_fence(void)
{
#if defined(__x86_64__)
    __builtin_ia32_sfence();
#endif
}
