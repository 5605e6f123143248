/* Opens a further library with RTLD_DEEPBIND, which only its own RUNPATH leads to. */
#include <dlfcn.h>

#include "hidden_calls.h"

__attribute__((visibility("default"))) struct hidden_calls calls;

__attribute__((constructor)) static void construct(void)
{
    void *inner = dlopen("lookups.so", RTLD_LAZY | RTLD_DEEPBIND);
    calls = *(struct hidden_calls *)dlsym(inner, "calls");
}
