/* Shares a large memcpy to or from the program's pinned memory among the workers, and counts it as
 * upload or download time (FEEDSHIM_SHARED_MEMCPY).
 *
 * The caller of memcpy may be any thread or a signal handler, and may hold any lock. So this path
 * waits only for workers, allocates nothing and makes no driver call. No lock of its own. */
#ifndef FEEDSHIM_COPY_PINNED_MEMCPY_H
#define FEEDSHIM_COPY_PINNED_MEMCPY_H

#include <stdatomic.h>

#include "stats/host_copies.h"

/* Smaller calls go straight to glibc. 0 until the process's first call, and from then on SIZE_MAX
 * until the program pins a large buffer. It has a cache line to itself, since every memcpy reads
 * it. */
struct memcpy_threshold {
    _Alignas(128) atomic_size_t bytes;
};
extern __attribute__((visibility("hidden"))) struct memcpy_threshold pinned_memcpy_threshold;

/* Inside the hook that has pinned so many bytes. */
void pinned_memcpy_note_pinned(size_t bytes);

struct pinned_memcpy {
    bool is_counted;
    struct stats_host_copy record;
};

/* With signals blocked, and `copy` zeroed; may change errno. False: the caller makes the copy, and
 * then calls the second function. */
bool pinned_memcpy_try(struct pinned_memcpy *copy, char *to, const char *from, size_t bytes);
void pinned_memcpy_end(const struct pinned_memcpy *copy);

#endif
