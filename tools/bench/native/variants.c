#include "variants.h"

#include <dlfcn.h>
#include <err.h>

#ifdef __aarch64__
#define FIRST_DLSYM_VERSION "GLIBC_2.17"
#else
#define FIRST_DLSYM_VERSION "GLIBC_2.2.5"
#endif

struct cuda_api raw;

void variants_start(void)
{
    void *library = cuda_load();
    /* A look-up in libdl's own scope finds glibc's dlsym, not the preloaded one. */
    void *libdl = dlopen("libdl.so.2", RTLD_NOW);
    void *(*glibc_dlsym)(void *, const char *) =
        libdl ? dlvsym(libdl, "dlsym", FIRST_DLSYM_VERSION) : NULL;
    cuda_lookup_fn *lookup = glibc_dlsym ? glibc_dlsym(library, "cuGetProcAddress_v2") : NULL;
    if (!lookup)
        errx(1, "cannot find the driver's own cuGetProcAddress_v2; it takes CUDA 12 or newer");
    cuda_fill(&raw, lookup, CU_GET_PROC_ADDRESS_DEFAULT);
    if (raw.MemcpyHtoDAsync == cu.MemcpyHtoDAsync)
        errx(2, "copies are not hooked: preload libfeedshim.so, with FEEDSHIM_MODE other than off");
    cuda_start(0);
}

const char *variant_name(enum variant variant)
{
    static const char *const names[VARIANT_COUNT] = {"stock", "feedshim", "pinned"};
    return names[variant];
}
