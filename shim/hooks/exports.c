/* The way in for programs linked with -lcuda: each hooked name is exported, and forwards to its
 * wrapper. Runs on the program's threads; no lock but the dynamic loader's. */
#include <dlfcn.h>
#include <errno.h>
#include <stdatomic.h>

#include "driver/loader.h"
#include "hooks/hooks.h"

#define EXPORT_INDEX(symbol, ...) EXPORT_##symbol,
#define EXPORT_NAME(symbol, ...) #symbol,
enum {
    DRIVER_HOOKED_FUNCTIONS(EXPORT_INDEX) EXPORT_COUNT
};
static const char *const symbols[] = {DRIVER_HOOKED_FUNCTIONS(EXPORT_NAME)};
static _Atomic(void *) targets[EXPORT_COUNT];

static CUresult no_driver(void)
{
    return CUDA_ERROR_NOT_INITIALIZED;
}

/* Resolves every name on the first call. Doing so name by name could deadlock: a library's
 * constructor, which holds the dynamic loader's lock, may wait for a thread that calls CUDA. */
static void resolve_all(void)
{
    int saved_errno = errno;
    bool loaded = driver_load();
    for (size_t i = 0; i < EXPORT_COUNT; i++) {
        /* RTLD_NEXT first, so that an interposer loaded after feedshim still gets the call. It
         * misses a driver that only a dlopened plugin links with. */
        void *function = loader_next_dlsym()(RTLD_NEXT, symbols[i]);
        if (loaded && !function)
            function = driver_symbol(symbols[i]);
        targets[i] = loaded && function ? hooks_wrap(symbols[i], function) : function;
    }
    dlerror();
    errno = saved_errno;
}

static void *target(size_t index)
{
    if (!targets[index])
        resolve_all();
    void *function = targets[index];
    return function ? function : (void *)no_driver;
}

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are declarators
#define EXPORT(symbol, class, parameters, arguments)                                               \
    __attribute__((visibility("default"))) CUresult symbol parameters                              \
    {                                                                                              \
        return ((symbol##_fn *)target(EXPORT_##symbol))arguments;                                  \
    }
// NOLINTEND(bugprone-macro-parentheses)
DRIVER_HOOKED_FUNCTIONS(EXPORT)
