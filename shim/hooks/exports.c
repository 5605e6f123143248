/* The way in for programs linked with -lcuda: each hooked name is exported, and forwards. */
#include <dlfcn.h>
#include <errno.h>
#include <stdatomic.h>

#include "driver/loader.h"
#include "hooks/hooks.h"

static CUresult no_driver(void)
{
    return CUDA_ERROR_NOT_INITIALIZED;
}

static void *resolve(const char *symbol)
{
    int saved_errno = errno;
    bool loaded = driver_load();
    /* An interposer behind us keeps its calls. A plugin's own driver is not in the global scope. */
    void *function = loader_next_dlsym()(RTLD_NEXT, symbol);
    if (loaded && !function)
        function = driver_symbol(symbol);
    if (loaded && function)
        function = hooks_wrap(symbol, function);
    dlerror();
    errno = saved_errno;
    return function;
}

static void *target(_Atomic(void *) *known, const char *symbol)
{
    void *function = atomic_load_explicit(known, memory_order_acquire);
    if (function)
        return function;
    function = resolve(symbol);
    *known = function;
    return function ? function : (void *)no_driver;
}

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are declarators
#define EXPORT(symbol, parameters, arguments)                                                      \
    __attribute__((visibility("default"))) CUresult symbol parameters                              \
    {                                                                                              \
        static _Atomic(void *) known;                                                              \
        return ((symbol##_fn *)target(&known, #symbol))arguments;                                  \
    }
// NOLINTEND(bugprone-macro-parentheses)
DRIVER_HOOKED_FUNCTIONS(EXPORT)
