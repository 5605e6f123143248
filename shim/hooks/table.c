#include "hooks/hooks.h"

#include <string.h>

#include "copy/hazards/host_writers.h"
#include "driver/loader.h"
#include "hooks/scope.h"

static const struct hook {
    const char *symbol;
    size_t real; /* offset in the driver table */
    void *wrapper;
} hooks[] = {
#define HOOK_ROW(symbol, ...)                                                                      \
    {#symbol, offsetof(struct driver_table, symbol), (void *)hook_##symbol},
    DRIVER_HOOKED_FUNCTIONS(HOOK_ROW)
#undef HOOK_ROW
};

#define HOOK_COUNT (sizeof hooks / sizeof *hooks)

/* Calls that safety depends on seeing, and what to give up if the program gets hold of a form of
 * one that has no wrapper: a newer ABI, or another interposer's function. */
static const struct {
    const char *prefix;
    void (*give_up)(void);
} must_see[] = {
    {"cuLaunchHostFunc", host_writers_lose_track},
    {"cuStreamAddCallback", host_writers_lose_track},
    {"cuGraphLaunch", host_writers_lose_track},
    {"cuStreamWaitValue", host_writers_lose_track},
    {"cuStreamBatchMemOp", host_writers_lose_track},
    {"cuWaitExternalSemaphoresAsync", host_writers_lose_track},
    {"cuStreamBeginCapture", scope_stand_down},
    {"cuStreamDestroy", scope_stand_down},
    {"cuCtxDestroy", scope_stand_down},
    {"cuDevicePrimaryCtxReset", scope_stand_down},
    {"cuDevicePrimaryCtxRelease", scope_stand_down},
};

UNINSTRUMENTED bool hooks_include(const char *symbol)
{
    if (symbol[0] != 'c' || symbol[1] != 'u')
        return false;
    for (size_t row = 0; row < HOOK_COUNT; row++) {
        const char *known = hooks[row].symbol;
        size_t i = 2;
        while (known[i] && known[i] == symbol[i])
            i++;
        if (known[i] == symbol[i])
            return true;
    }
    return false;
}

void *hooks_wrap(const char *name, void *function)
{
    /* By address, not by name: cuGetProcAddress answers one name with different functions,
     * depending on the version and flags that the caller asks for. */
    for (size_t row = 0; row < HOOK_COUNT; row++) {
        void *real;
        memcpy(&real, (const char *)&driver + hooks[row].real, sizeof real);
        if (function == real || function == hooks[row].wrapper)
            return hooks[row].wrapper;
    }
    for (size_t row = 0; row < sizeof must_see / sizeof *must_see; row++)
        if (strncmp(name, must_see[row].prefix, strlen(must_see[row].prefix)) == 0)
            must_see[row].give_up();
    return function;
}
