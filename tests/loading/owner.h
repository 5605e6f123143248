#ifndef FEEDSHIM_TESTS_LOADING_OWNER_H
#define FEEDSHIM_TESTS_LOADING_OWNER_H

#include <dlfcn.h>
#include <string.h>

/* The name of the loaded file that holds an address; "-" if none does. */
static inline const char *owner_of(const void *address)
{
    Dl_info info;
    if (!address || !dladdr(address, &info))
        return "-";
    const char *slash = strrchr(info.dli_fname, '/');
    return slash ? slash + 1 : info.dli_fname;
}

#endif
