#include "driver/driver.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>

#include "common/hot.h"
#include "common/thread.h"
#include "driver/loader.h"

HOT_DATA struct driver_table driver;

static _Atomic(void *) library;
/* Guards only the table's publication: the loader's lock is never taken under it. */
static pthread_mutex_t publishing = PTHREAD_MUTEX_INITIALIZER;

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

    pthread_mutex_lock(&publishing);
    if (!library) {
        driver = table;
        library = handle;
    }
    pthread_mutex_unlock(&publishing);
    return true;
}

bool driver_load(void)
{
    /* Another interposer may answer our look-ups with look-ups of its own. */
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

void *driver_symbol(const char *name)
{
    return loader_next_dlsym()(library, name);
}
