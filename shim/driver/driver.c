#include "driver/driver.h"

#include <dlfcn.h>
#include <stdatomic.h>

#include "common/lock.h"
#include "common/thread.h"
#include "driver/loader.h"

struct driver_table driver;

static _Atomic(void *) library;
/* Guards the one write of `driver` and `library`. dlopen and dlsym are never called under it. */
static struct lock lock = LOCK_INITIALIZER(LOCK_DRIVER_TABLE);

static CUresult not_supported(void)
{
    return CUDA_ERROR_NOT_SUPPORTED;
}

static void *entry(void *handle, const char *name)
{
    void *address = loader_next_dlsym()(handle, name);
    return address ? address : (void *)not_supported;
}

static bool fill_table(void)
{
    /* The handle is kept, so that the table outlives the program's dlclose. */
    void *handle = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    if (!handle)
        return false;

#define RESOLVE(symbol, ...) .symbol = (symbol##_fn *)entry(handle, #symbol),
    struct driver_table table = {DRIVER_HOOKED_FUNCTIONS(RESOLVE) DRIVER_CALLED_FUNCTIONS(RESOLVE)};
#undef RESOLVE

    lock_take(&lock);
    if (!library) {
        driver = table;
        library = handle;
    }
    lock_release(&lock);
    return true;
}

bool driver_load(void)
{
    /* Another interposer's dlsym may call ours, which would come back here without end. */
    static THREAD_LOCAL bool loading;
    if (library)
        return true;
    if (loading)
        return false;
    loading = true;
    bool loaded = fill_table();
    loading = false;
    return loaded;
}

bool driver_lacks(const void *function)
{
    return function == (void *)not_supported;
}

void *driver_symbol(const char *name)
{
    return loader_next_dlsym()(library, name);
}
