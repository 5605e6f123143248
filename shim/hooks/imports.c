#include "hooks/imports.h"

#include <dlfcn.h>

#include "driver/loader.h"
#include "hooks/got.h"
#include "hooks/guard.h"
#include "hooks/hooks.h"
#include "hooks/names.h"
#include "hooks/scope.h"
#include "hooks/stand_down.h"

static bool is_watching;
static atomic_ullong guarded_loads;

static bool needs_guard(const char *name)
{
    return name[0] == 'c' && name[1] == 'u' && !hooks_include(name) && names_is_unsafe(name);
}

/* dlsym also waits until another thread has relocated what it opens. */
static void make_guard(struct got_entry *entry)
{
    void *real = driver_symbol(entry->name);
    if (!real)
        return;
    void *bound = loader_next_dlsym()(RTLD_DEFAULT, entry->name); /* perhaps an interposer's */
    entry->bound = bound ? bound : real;
    entry->replacement = guard_wrap(entry->name, entry->bound);
}

static bool try_to_guard(void)
{
    struct got_listing listing = {.wants = needs_guard, .loads_before = guarded_loads};
    got_list(&listing);
    for (struct got_entry *entry = listing.entries; entry; entry = entry->next)
        make_guard(entry);
    bool is_done = got_replace(&listing);
    if (is_done && !listing.is_incomplete) /* else the rest is left for the next time */
        guarded_loads = listing.loads;
    for (const struct got_entry *entry = listing.entries; entry; entry = entry->next)
        if (entry->has_failed)
            stand_down(entry->name);
    got_free(&listing);
    return is_done;
}

static void guard_new_objects(void)
{
    /* An allocator's or another interposer's dlsym may come back here. */
    static THREAD_LOCAL bool is_inside;
    if (is_inside || scope_has_stopped() || scope_current.entered)
        return;
    is_inside = true;
    int saved_errno = errno;
    while (!try_to_guard())
        continue;
    dlerror();
    errno = saved_errno;
    is_inside = false;
}

void imports_start(void)
{
    int version = 0;
    if (!scope_active || driver.cuDriverGetVersion(&version) != CUDA_SUCCESS ||
        version <= DRIVER_KNOWN_VERSION)
        return;
    __atomic_store_n(&is_watching, true, __ATOMIC_RELEASE);
    guard_new_objects();
}

UNINSTRUMENTED void imports_guard_new_objects(void)
{
    if (__atomic_load_n(&is_watching, __ATOMIC_ACQUIRE))
        guard_new_objects();
}
