/* A second library that overrides dlsym, as overlays and GPU-sharing tools do. It answers one name
 * itself, so that a test can tell that it still runs. */
#include <dlfcn.h>
#include <string.h>

typedef void *dlsym_fn(void *, const char *);

static int marker(void)
{
    return 42;
}

__attribute__((visibility("default"))) void *dlsym(void *handle, const char *name)
{
    if (strcmp(name, "interposer_marker") == 0)
        return (void *)marker;
    dlopen("libdl.so.2", RTLD_LAZY); /* as some do, to find the real one */
    dlsym_fn *plain = (dlsym_fn *)dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5");
    if (!plain)
        plain = (dlsym_fn *)dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.17");
    return ((dlsym_fn *)plain(RTLD_NEXT, "dlsym"))(handle, name);
}
