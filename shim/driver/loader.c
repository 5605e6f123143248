#include "driver/loader.h"

#include <dlfcn.h>
#include <stddef.h>

#if defined(__aarch64__)
#define FIRST_GLIBC_VERSION "GLIBC_2.17"
#else
#define FIRST_GLIBC_VERSION "GLIBC_2.2.5"
#endif

UNINSTRUMENTED void *loader_next(const char *name, void **cache)
{
    void *next = __atomic_load_n(cache, __ATOMIC_RELAXED);
    if (next)
        return next;

    /* dlvsym finds the C library's dlsym, skipping other interposers, which may call dlopen. */
    dlsym_fn *versioned = (dlsym_fn *)dlvsym(RTLD_NEXT, "dlsym", FIRST_GLIBC_VERSION);
    next = versioned(RTLD_NEXT, name);
    __atomic_store_n(cache, next, __ATOMIC_RELAXED);
    return next;
}

UNINSTRUMENTED dlsym_fn *loader_next_dlsym(void)
{
    static void *cache;
    return (dlsym_fn *)loader_next("dlsym", &cache);
}

bool loader_same_object(const void *first, const void *second)
{
    Dl_info a;
    Dl_info b;
    return dladdr(first, &a) && dladdr(second, &b) && a.dli_fbase == b.dli_fbase;
}
