/* One link in a chain of interposers: each function adds 1 to what the next library returns. */
#include <dlfcn.h>
#include <stdlib.h>

#pragma GCC visibility push(default)

int chain_length(void)
{
    int (*next)(void) = (int (*)(void))dlsym(RTLD_NEXT, "chain_length");
    return next ? next() + 1 : 1;
}

/* A name that feedshim hooks too. Getting itself back would recurse for ever, so say so. */
int cuCtxSynchronize(void)
{
    static _Thread_local int depth;
    if (depth)
        abort();
    depth++;
    int (*next)(void) = (int (*)(void))dlsym(RTLD_NEXT, "cuCtxSynchronize");
    int result = next ? next() + 1 : -100;
    depth--;
    return result;
}
