#include "driver/loader.h"

#include <dlfcn.h>
#include <stddef.h>

#if defined(__aarch64__)
#define FIRST_GLIBC_VERSION "GLIBC_2.17"
#else
#define FIRST_GLIBC_VERSION "GLIBC_2.2.5"
#endif

UNINSTRUMENTED dlsym_fn *loader_next_dlsym(void)
{
    static dlsym_fn *next;
    dlsym_fn *found = __atomic_load_n(&next, __ATOMIC_RELAXED);
    if (found)
        return found;

    /* dlvsym finds the C library's dlsym, skipping other interposers. Ask
     * that one for the next in the search order. */
    dlsym_fn *versioned = (dlsym_fn *)dlvsym(RTLD_NEXT, "dlsym", FIRST_GLIBC_VERSION);
    found = (dlsym_fn *)versioned(RTLD_NEXT, "dlsym");
    if (!found)
        found = versioned;
    __atomic_store_n(&next, found, __ATOMIC_RELAXED);
    return found;
}

bool loader_same_object(const void *first, const void *second)
{
    Dl_info a;
    Dl_info b;
    return dladdr(first, &a) && dladdr(second, &b) && a.dli_fbase == b.dli_fbase;
}
