/* The host's share of a copy: plain bytes, with the best instructions that this CPU has. */
#ifndef FEEDSHIM_COPY_MOVE_H
#define FEEDSHIM_COPY_MOVE_H

#include <stddef.h>

typedef void move_fn(char *to, const char *from, size_t bytes);

void move_portable(char *to, const char *from, size_t bytes);

/* Stores that bypass the cache, where the CPU has them; else move_portable. Call move_fence before
 * telling anyone that the bytes are there. */
move_fn *move_streaming(void);
void move_fence(void);

#if defined(__x86_64__)
void move_avx2(char *to, const char *from, size_t bytes);
#endif

/* One turn of a spin loop. */
static inline void cpu_relax(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#else
    __asm__ volatile("yield");
#endif
}

#endif
