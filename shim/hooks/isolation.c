#include "hooks/isolation.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#include "common/text.h"
#include "driver/loader.h"
#include "hooks/got.h"
#include "hooks/hooks.h"
#include "hooks/names.h"
#include "hooks/scope.h"
#include "hooks/stand_down.h"

#define DEEP "RTLD_DEEPBIND"
#define START_HOOK "__gmon_start__"

/* The exports of loader_entry.S, under names that no other interposer can take. */
extern char entry_dlsym[], entry_dlopen[], entry_dlmopen[], entry_gmon_start[];

/* got_count_loads before this thread's dlopen, until the new objects are examined; else 0. */
static THREAD_LOCAL unsigned long long loads_before_deep;

static atomic_flag is_cause_claimed = ATOMIC_FLAG_INIT;
static atomic_bool has_cause;
static char cause[NAMES_SIZE];

void isolation_start(void)
{
    if (has_cause && scope_active)
        stand_down(cause);
}

static void give_up(const char *file, const char *how)
{
    if (!atomic_flag_test_and_set(&is_cause_claimed)) {
        char name[NAMES_SIZE - sizeof " (" DEEP ")"];
        text_set(name, sizeof name, file ? basename(file) : "a library");
        (void)snprintf(cause, sizeof cause, "%s (%s)", name, how);
        has_cause = true;
    }
    while (!has_cause)
        thread_nap();
    isolation_start();
}

static const char *file_at(const void *address)
{
    Dl_info info;
    return dladdr(address, &info) ? info.dli_fname : NULL;
}

static bool is_in_driver(const void *address)
{
    const char *file = file_at(address);
    return file && strncmp(basename(file), "libcuda.so", strlen("libcuda.so")) == 0;
}

static void *entry_for(const char *name)
{
    if (strcmp(name, "dlsym") == 0)
        return entry_dlsym;
    if (strcmp(name, "dlopen") == 0)
        return entry_dlopen;
    return strcmp(name, "dlmopen") == 0 ? entry_dlmopen : NULL;
}

static bool leads_to_driver(const char *name)
{
    if (name[0] == 'c' && name[1] == 'u' && name[2] >= 'A' && name[2] <= 'Z')
        return hooks_include(name) || names_is_unsafe(name);
    return name[0] == 'd' && entry_for(name);
}

static bool is_wanted(const char *name)
{
    return leads_to_driver(name) || strcmp(name, START_HOOK) == 0;
}

static bool is_start_hook(const struct got_entry *entry)
{
    return !entry->may_be_lazy && entry->bound == entry_gmon_start;
}

/* Whether the object calls feedshim before its constructors. One that does not was linked without
 * the C library's start files, or is in a program that was built for gprof. */
static bool announces_itself(const struct got_listing *listing, uintptr_t object)
{
    for (const struct got_entry *entry = listing->entries; entry; entry = entry->next)
        if (entry->object == object && is_start_hook(entry))
            return true;
    return false;
}

/* False if the entry can neither be replaced nor be left as it is. */
static bool choose_replacement(struct got_entry *entry)
{
    void *ours = entry_for(entry->name);
    if (ours) {
        /* Ours leads on to the next interposer, if any, which the library was meant not to meet. */
        void *next = loader_next(entry->name, &(void *){NULL});
        if (entry->is_unbound || entry->bound == next)
            entry->replacement = ours;
        return loader_same_object(next, (void *)dlinfo);
    }
    /* The object's dependencies are loaded, so without a driver the function is a namesake. */
    if (!driver_load())
        return true;
    if (entry->bound == driver_symbol(entry->name))
        entry->replacement = hooks_wrap(entry->name, entry->bound);
    return !entry->is_unbound; /* only the loader knows where that will lead */
}

static void hook_objects(struct got_listing *listing)
{
    for (struct got_entry *entry = listing->entries; entry; entry = entry->next) {
        if (!leads_to_driver(entry->name) ||
            (announces_itself(listing, entry->object) && choose_replacement(entry)))
            continue;
        give_up(file_at(entry->slot), DEEP);
        return;
    }
    if (!got_replace(listing))
        give_up(NULL, DEEP);
    for (const struct got_entry *entry = listing->entries; entry; entry = entry->next)
        if (entry->has_failed)
            give_up(file_at(entry->slot), DEEP);
}

/* No object has announced itself to this thread. If all of them would have, then the dlopen added
 * none, and these are other threads'. */
static void check_objects(struct got_listing *listing)
{
    size_t announcing = 0;
    const struct got_entry *suspect = NULL;
    for (const struct got_entry *entry = listing->entries; entry; entry = entry->next) {
        announcing += is_start_hook(entry);
        if (leads_to_driver(entry->name))
            suspect = entry;
    }
    if (suspect && announcing < listing->object_count)
        give_up(file_at(suspect->slot), DEEP);
}

static void examine_new_objects(void (*examine)(struct got_listing *))
{
    struct got_listing listing = {.wants = is_wanted, .loads_before = loads_before_deep};
    loads_before_deep = 0;
    if (scope_has_stopped() || has_cause)
        return;
    int saved_errno = errno;
    got_list(&listing);
    if (listing.is_incomplete)
        give_up(NULL, DEEP);
    else
        examine(&listing);
    got_free(&listing);
    dlerror();
    errno = saved_errno;
}

UNINSTRUMENTED void isolation_hook_new_objects(void)
{
    if (loads_before_deep)
        examine_new_objects(hook_objects);
}

UNINSTRUMENTED void isolation_check_missed_objects(void)
{
    if (loads_before_deep)
        examine_new_objects(check_objects);
}

/* Inside a hook, it is the driver that opens a library. Its own calls need not be seen. */
static bool may_matter(void)
{
    return !scope_has_stopped() && !scope_current.entered;
}

void isolation_expect_deep_binding(void)
{
    int saved_errno = errno;
    if (may_matter())
        loads_before_deep = got_count_loads();
    errno = saved_errno;
}

/* Nothing of feedshim's runs in another namespace, and code there can always open this one's
 * driver. The driver itself keeps a debugger's library in one. */
void isolation_note_namespace(const char *file, const void *caller)
{
    int saved_errno = errno;
    if (may_matter() && !is_in_driver(caller))
        give_up(file, "dlmopen");
    errno = saved_errno;
}
