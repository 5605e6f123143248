/* Watches libraries being opened, for isolation.c and imports.c. The calls themselves go on
 * unchanged. Called by loader_entry.S on any thread of any process, perhaps before any constructor;
 * no lock. */
#include <dlfcn.h>
#include <stddef.h>

#include "driver/loader.h"
#include "hooks/imports.h"
#include "hooks/isolation.h"

void *dlopen_route(const char *file, int mode);
void *dlmopen_route(Lmid_t namespace, const char *file, int mode, const void *caller);
void dlopen_constructors_due(void);

UNINSTRUMENTED static void note_opening(Lmid_t namespace, const char *file, int mode,
                                        const void *caller)
{
    isolation_check_missed_objects();
    if (!file || mode & RTLD_NOLOAD)
        return;
    if (namespace != LM_ID_BASE)
        isolation_note_namespace(file, caller);
    else if (mode & RTLD_DEEPBIND)
        isolation_expect_deep_binding();
}

UNINSTRUMENTED void *dlopen_route(const char *file, int mode)
{
    static void *cache;
    note_opening(LM_ID_BASE, file, mode, NULL);
    return loader_next("dlopen", &cache);
}

UNINSTRUMENTED void *dlmopen_route(Lmid_t namespace, const char *file, int mode, const void *caller)
{
    static void *cache;
    note_opening(namespace, file, mode, caller);
    return loader_next("dlmopen", &cache);
}

/* All that one dlopen adds is relocated, and the caller's constructors are next. */
UNINSTRUMENTED void dlopen_constructors_due(void)
{
    isolation_hook_new_objects();
    imports_guard_new_objects();
}
