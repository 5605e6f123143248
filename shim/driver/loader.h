/* Reaches the real dlsym and dlopen, which feedshim's exports hide. Any thread; no lock but the
 * dynamic loader's. */
#ifndef FEEDSHIM_DRIVER_LOADER_H
#define FEEDSHIM_DRIVER_LOADER_H

#include <stdbool.h>

/* For code that a sanitizer's start-up reaches through dlsym, before its runtime works. */
#if defined(__clang__)
#define UNINSTRUMENTED                                                                             \
    __attribute__((no_sanitize("address", "thread", "undefined"),                                  \
                   disable_sanitizer_instrumentation))
#else
#define UNINSTRUMENTED __attribute__((no_sanitize("address", "thread", "undefined")))
#endif

typedef void *dlsym_fn(void *handle, const char *name);

/* The next function of that name in the search order: another interposer's, or the C library's.
 * `cache` starts as NULL, and keeps the answer. */
void *loader_next(const char *name, void **cache);
dlsym_fn *loader_next_dlsym(void);

/* Whether two addresses lie in one loaded object. */
bool loader_same_object(const void *first, const void *second);

#endif
