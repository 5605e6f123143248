/* Reaches the real dlsym, which feedshim's exported one hides. Any thread; no lock but the dynamic
 * loader's. */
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

/* The next dlsym in the search order: another interposer's, or the C library's. */
dlsym_fn *loader_next_dlsym(void);

/* Whether two addresses lie in one loaded object. */
bool loader_same_object(const void *first, const void *second);

#endif
