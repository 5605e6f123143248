/* What every call goes through: the settings, the one lock, and injected failures. Unless a
 * comment says otherwise, each function of the fake runs with that lock held. */
#ifndef FEEDSHIM_TESTS_FAKECUDA_CALL_H
#define FEEDSHIM_TESTS_FAKECUDA_CALL_H

#include <pthread.h>
#include <stdbool.h>

#include "api.h"
#include "fakecuda.h"

#define EXPORT __attribute__((visibility("default")))

/* The FAKECUDA_* variables; constant once the library has loaded. */
struct settings {
    uint64_t seed, late_ns, alloc_ns;
    int devices, version;
    size_t memory;
    double pinned_gbps, pageable_gbps;
    const char *attributes, *hide, *fail, *fail_caller;
    bool dlsym, documented_only;
};
extern struct settings settings;
void settings_read(void);
/* Whether a list holds NAME or NAME=VALUE; sets *value only for the latter. */
bool settings_find(const char *list, const char *name, int *value);

enum needs {
    NEEDS_NOTHING,
    NEEDS_INIT,
    NEEDS_CONTEXT, /* a current one that is alive and has not faulted */
};

extern pthread_mutex_t fake_lock;

/* Takes the lock if, and only if, it returns 0. */
CUresult call_enter(const char *name, const void *caller, const void *host, enum needs needs);
CUresult call_leave(CUresult result);
/* Called without the lock. */
CUresult call_init(unsigned flags);
bool call_in_forked_child(void);
/* Makes this thread's later calls fail, as they do inside a host function. */
void call_forbid(void);
/* Unlike a pthread_t, never reused. */
uint64_t call_thread_id(void);

_Noreturn void misuse(const char *what);
/* Zeroed; aborts rather than fail. */
void *must_allocate(size_t bytes);

static inline size_t round_up(size_t value, size_t unit)
{
    return (value + unit - 1) / unit * unit;
}

static inline void *as_pointer(CUdeviceptr address)
{
    return (void *)(uintptr_t)address;
}

#endif
