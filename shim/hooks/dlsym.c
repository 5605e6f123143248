/* The way in for CUDA runtimes, which dlopen the driver and look its functions up with dlsym: a
 * hooked name is answered with its wrapper, and an unsafe one with a guard. Runs on any thread that
 * calls dlsym, and holds no lock when it enters the dynamic loader. */
#include <dlfcn.h>
#include <errno.h>
#include <link.h>

#include "driver/loader.h"
#include "hooks/hooks.h"
#include "hooks/imports.h"
#include "hooks/isolation.h"
#include "hooks/names.h"

dlsym_fn *dlsym_route(void *handle, const char *name, const void *caller);

static bool is_ours(const void *address)
{
    return address && loader_same_object(address, (void *)dlsym_route);
}

static void *find_in_dependencies(const void *caller, const char *name)
{
    Dl_info info;
    void *object = dladdr(caller, &info) ? dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    if (!object)
        return NULL;
    void *found = loader_next_dlsym()(object, name);
    dlclose(object);
    return is_ours(found) ? NULL : found;
}

/* What a look-up would find if feedshim exported no cu* name. */
static void *find_past_our_exports(void *handle, const char *name, const void *caller)
{
    dlsym_fn *next = loader_next_dlsym();
    void *found = next(handle, name);
    if (found ? !is_ours(found) : handle != RTLD_DEFAULT)
        return found;

    void *local = handle == RTLD_DEFAULT ? find_in_dependencies(caller, name) : NULL;
    found = next(RTLD_NEXT, name); /* last, so that a miss stays in dlerror */
    if (found || !local)
        return found;
    dlerror();
    return local;
}

static void *dlsym_hooked(void *handle, const char *name)
{
    const void *caller = __builtin_return_address(0);
    int saved_errno = errno;

    /* The program's look-up comes last, so that dlerror reports its failure and not ours. */
    void *real = driver_load() ? driver_symbol(name) : NULL;
    void *found = find_past_our_exports(handle, name, caller);
    if (found && found == real && !loader_same_object(caller, real))
        found = hooks_wrap(name, found);

    errno = saved_errno;
    return found;
}

static struct link_map *object_of(const void *address)
{
    Dl_info info;
    struct link_map *object = NULL;
    return dladdr1(address, &info, (void **)&object, RTLD_DL_LINKMAP) ? object : NULL;
}

/* Whether dlsym(RTLD_NEXT, name) would search feedshim for this caller: it was loaded before
 * feedshim, and no object before feedshim defines the name. */
static bool next_reaches_us(const char *name, const void *caller)
{
    int saved_errno = errno;
    const struct link_map *calling = object_of(caller);
    const struct link_map *earlier = object_of((void *)dlsym_route);
    while (earlier && earlier->l_prev != calling)
        earlier = earlier->l_prev;
    const void *first = calling && earlier ? loader_next_dlsym()(RTLD_DEFAULT, name) : NULL;
    bool reaches = first && (is_ours(first) || first == loader_next_dlsym()(RTLD_NEXT, name));
    errno = saved_errno;
    return reaches;
}

static bool needs_guard(const char *name)
{
    int saved_errno = errno;
    bool needs = names_is_unsafe(name) && driver_load() && driver_symbol(name);
    errno = saved_errno;
    return needs;
}

/* Called by loader_entry.S for every look-up in the process, perhaps before any constructor and
 * from inside malloc: until CUDA is in use, it must not lock, allocate or call a string function.
 */
UNINSTRUMENTED dlsym_fn *dlsym_route(void *handle, const char *name, const void *caller)
{
    isolation_check_missed_objects();
    imports_guard_new_objects();
    bool is_cuda = name && name[0] == 'c' && name[1] == 'u' && name[2] >= 'A' && name[2] <= 'Z';
    if (is_cuda && (hooks_include(name) || needs_guard(name)) &&
        (handle != RTLD_NEXT || next_reaches_us(name, caller)))
        return dlsym_hooked;
    return loader_next_dlsym();
}
