#include "hooks/hooks.h"

#include <stdio.h>
#include <string.h>

#include "common/text.h"
#include "hooks/guard.h"
#include "hooks/names.h"

static const struct hook {
    const char *symbol;
    const char *class;
    size_t real; /* offset in the driver table */
    void *wrapper;
} hooks[] = {
#define HOOK_ROW(symbol, class, ...)                                                               \
    {#symbol, #class, offsetof(struct driver_table, symbol), (void *)hook_##symbol},
    DRIVER_HOOKED_FUNCTIONS(HOOK_ROW)
#undef HOOK_ROW
};

#define HOOK_COUNT (sizeof hooks / sizeof *hooks)

/* If another interposer takes a call of these classes past its wrapper, results are at risk. For
 * the other classes only speed and statistics are. */
static const char must_see[] = "HOST_WRITER LAUNCH_GRAPH CONTEXT_WAIT BEGIN_CAPTURE DESTROY_STREAM "
                               "DESTROY_CONTEXT RESET_PRIMARY RELEASE_PRIMARY";

static void *real_of(const struct hook *hook)
{
    void *real;
    memcpy((void *)&real, (const char *)&driver + hook->real, sizeof real);
    return real;
}

static const struct hook *find_by_address(const void *function)
{
    for (const struct hook *hook = hooks; hook < hooks + HOOK_COUNT; hook++)
        if (function == real_of(hook) || function == hook->wrapper)
            return hook;
    return NULL;
}

static const struct hook *find_by_symbol(const char *symbol)
{
    for (const struct hook *hook = hooks; hook < hooks + HOOK_COUNT; hook++)
        if (strcmp(symbol, hook->symbol) == 0)
            return hook;
    return NULL;
}

bool hooks_include(const char *symbol)
{
    return find_by_symbol(symbol) != NULL;
}

void *hooks_wrap(const char *symbol, void *function)
{
    const struct hook *hook = find_by_address(function);
    if (hook)
        return hook->wrapper;
    hook = find_by_symbol(symbol);
    bool is_unsafe = hook ? text_is_one_of(hook->class, must_see) : names_is_unsafe(symbol);
    return is_unsafe ? guard_wrap(symbol, function) : function;
}

static void *ask_driver(const char *name, int version, uint64_t flags)
{
    void *function = NULL;
    driver.cuGetProcAddress(name, &function, version, flags);
    return function;
}

/* On WSL2, libcuda.so.1 only forwards its exports to another file, whose functions cuGetProcAddress
 * hands out. No answer then equals an export. */
static bool driver_is_thin(void)
{
    void *answer = ask_driver("cuDriverGetVersion", 2020, 0);
    return answer && answer != (void *)driver.cuDriverGetVersion;
}

void *hooks_wrap_answer(const char *name, int version, uint64_t flags, void *function)
{
    /* One name has several ABIs, so the address says best which function this is. */
    const struct hook *hook = find_by_address(function);
    if (hook)
        return hook->wrapper;
    if (!names_has_hooked_form(name))
        return hooks_wrap(name, function);
    if (version > DRIVER_KNOWN_VERSION && function != ask_driver(name, DRIVER_KNOWN_VERSION, flags))
        return guard_wrap(name, function);

    bool is_per_thread = flags && function != ask_driver(name, version, 0);
    const char *twin = is_per_thread ? "_ptsz" : "";
    char symbol[NAMES_SIZE];
    snprintf(symbol, sizeof symbol, "%s%s%s", name, names_abi_suffix(name, version), twin);
    if (is_per_thread && !hooks_include(symbol))
        snprintf(symbol, sizeof symbol, "%s%s_ptds", name, names_abi_suffix(name, version));
    hook = find_by_symbol(symbol);
    if (hook && !driver_lacks(real_of(hook)) && driver_is_thin())
        return hook->wrapper;
    return hooks_wrap(symbol, function);
}
