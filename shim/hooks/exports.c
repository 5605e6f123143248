/* The way in for programs linked with -lcuda: each hooked name is exported, and forwards. */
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

/* All at once: a later call may come from a thread that the holder of the loader's lock waits for.
 */
static void resolve_all(void)
{
    int saved_errno = errno;
    bool loaded = driver_load();
    for (size_t i = 0; i < EXPORT_COUNT; i++) {
        /* An interposer behind us keeps its calls. A plugin's own driver is not in the global
         * scope. */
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
#define EXPORT(symbol, parameters, arguments)                                                      \
    __attribute__((visibility("default"))) CUresult symbol parameters                              \
    {                                                                                              \
        return ((symbol##_fn *)target(EXPORT_##symbol))arguments;                                  \
    }
// NOLINTEND(bugprone-macro-parentheses)
DRIVER_HOOKED_FUNCTIONS(EXPORT)
