/* A library whose constructor looks something up before it is ready. */
#include <dlfcn.h>
#include <stdbool.h>

__attribute__((visibility("default"))) bool base_is_ready;

__attribute__((constructor)) static void construct(void)
{
    base_is_ready = dlsym(RTLD_DEFAULT, "getpid");
}
