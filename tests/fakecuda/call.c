#include "call.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "context.h"
#include "memory.h"
#include "schedule.h"

pthread_mutex_t fake_lock = PTHREAD_MUTEX_INITIALIZER;

static atomic_bool initialized, forked;
static fakecuda_filter *_Atomic filter;
static _Thread_local bool forbidden;

void misuse(const char *what)
{
    (void)fprintf(stderr, "fakecuda: misuse: %s\n", what);
    abort();
}

void *must_allocate(size_t bytes)
{
    void *memory = calloc(1, bytes);
    if (!memory)
        misuse("the host is out of memory");
    return memory;
}

uint64_t call_thread_id(void)
{
    static uint64_t last;
    static _Thread_local uint64_t id;
    if (!id)
        id = ++last;
    return id;
}

void call_forbid(void)
{
    forbidden = true;
}

bool call_in_forked_child(void)
{
    return forked;
}

static bool caller_is_chosen(const void *caller)
{
    Dl_info info;
    return !settings.fail_caller ||
           (dladdr(caller, &info) && strstr(info.dli_fname, settings.fail_caller));
}

static CUresult injected_failure(const char *name, const void *caller, const void *host)
{
    int code = ERROR_OUT_OF_MEMORY;
    if (settings_find(settings.hide, name, NULL))
        return ERROR_NOT_SUPPORTED;
    if (settings_find(settings.fail, name, &code) && caller_is_chosen(caller))
        return code;
    fakecuda_filter *current = filter;
    return current ? current(name, caller, host) : CUDA_SUCCESS;
}

CUresult call_enter(const char *name, const void *caller, const void *host, enum needs needs)
{
    CUresult result = injected_failure(name, caller, host);
    if (result)
        return result;
    /* A child's copy of the lock may be held by a thread that the child lacks. */
    if (forked || (needs != NEEDS_NOTHING && !initialized))
        return ERROR_NOT_INITIALIZED;
    if (forbidden)
        return ERROR_NOT_PERMITTED;
    pthread_mutex_lock(&fake_lock);
    result = needs == NEEDS_CONTEXT ? context_status(context_current()) : CUDA_SUCCESS;
    return result ? call_leave(result) : CUDA_SUCCESS;
}

CUresult call_leave(CUresult result)
{
    pthread_mutex_unlock(&fake_lock);
    return result;
}

static void look_up_own_names(void)
{
    static const char *const names[] = {"cuInit", "cuGetProcAddress", "cuMemcpyHtoD_v2", "cuNone"};
    void *self = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
    if (!self)
        misuse("the driver does not find itself");
    for (size_t i = 0; i < sizeof(names) / sizeof(names[0]); i++) {
        (void)dlsym(RTLD_DEFAULT, names[i]);
        (void)dlsym(self, names[i]);
    }
    CUresult (*get_address)(const char *, void **, int, uint64_t) = dlsym(self, "cuGetProcAddress");
    void *function;
    if (!get_address)
        misuse("dlsym hides the driver's own cuGetProcAddress");
    (void)get_address("cuMemAlloc", &function, 3020, 0);
    dlclose(self);
}

static void mark_forked(void)
{
    forked = true;
}

static void start(void)
{
    regions_start();
    schedule_start();
    pthread_atfork(NULL, NULL, mark_forked);
    initialized = true;
}

CUresult call_init(unsigned flags)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (settings.dlsym)
        look_up_own_names();
    if (flags)
        return ERROR_INVALID_VALUE;
    if (settings.devices == 0)
        return ERROR_NO_DEVICE;
    pthread_once(&once, start);
    return CUDA_SUCCESS;
}

__attribute__((constructor)) static void load(void)
{
    settings_read();
    if (settings.dlsym)
        look_up_own_names();
}

EXPORT fakecuda_set_filter_fn fakecuda_set_filter;
void fakecuda_set_filter(fakecuda_filter *new_filter)
{
    filter = new_filter;
}
