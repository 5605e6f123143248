/* Forms of memcpy for filling and draining the pinned ring, chosen by what the CPU supports. They
 * run on the workers and their leader, and have no state or lock. */
#ifndef FEEDSHIM_COPY_WORKERS_MEMCPY_H
#define FEEDSHIM_COPY_WORKERS_MEMCPY_H

#include <stddef.h>

typedef void memcpy_fn(char *to, const char *from, size_t bytes);

void memcpy_portable(char *to, const char *from, size_t bytes);

/* Stores that bypass the cache, where the CPU has them; else memcpy_portable. Call memcpy_fence
 * before telling anyone that the bytes are there. */
memcpy_fn *memcpy_streaming(void);
void memcpy_fence(void);

/* Stores that end up in the shared cache, where a DMA reads them without a trip to memory; NULL if
 * the CPU cannot do that. Left in a core's own cache, they would be slower to read than memory. */
memcpy_fn *memcpy_to_shared_cache(void);

#if defined(__x86_64__)
/* Runs on any x86-64 CPU: those without CLDEMOTE take it for a no-op. */
void memcpy_cldemote(char *to, const char *from, size_t bytes);
void memcpy_avx2(char *to, const char *from, size_t bytes);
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
