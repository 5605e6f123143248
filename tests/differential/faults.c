#include "faults.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../fakecuda/fakecuda.h"
#include "call.h"

#define EXPORT __attribute__((visibility("default")))
#define NEXT(function) ((__typeof__(&(function)))dlsym(RTLD_NEXT, #function))
#define CALLER __builtin_return_address(0)
#define CUDA_ERROR_UNKNOWN 999

static struct {
    const char *function;
    uint64_t number;
    bool from_then_on;
} target;
static atomic_uint_least64_t calls;
static atomic_int_least64_t mapped_bytes;

/* A polling loop makes as many calls as time allows, so only its first two are numbered. */
static bool is_polling(const char *name)
{
    static _Thread_local unsigned queries_in_a_row;
    queries_in_a_row = strcmp(name, "cuEventQuery") == 0 ? queries_in_a_row + 1 : 0;
    return queries_in_a_row > 2;
}

static bool fails(const char *name)
{
    bool is_numbered = !is_polling(name);
    if (target.number == 0) {
        if (is_numbered)
            dprintf(STDOUT_FILENO, "called %s\n", name);
        return false;
    }
    bool is_target = is_numbered && strcmp(name, target.function) == 0 && ++calls == target.number;
    if (!is_target && !(target.from_then_on && calls >= target.number))
        return false;
    dprintf(STDOUT_FILENO, "failed %s\n", name);
    return true;
}

static int filter(const char *name, const void *caller, const void *host)
{
    (void)caller;
    if (!call_is_added(name, host) || !fails(name))
        return CUDA_SUCCESS;
    bool obtains = strstr(name, "Alloc") || strstr(name, "Create") || strstr(name, "Register");
    return obtains ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_ERROR_UNKNOWN;
}

void faults_arm(const char *function, uint64_t number, bool from_then_on)
{
    fakecuda_set_filter_fn *set_filter =
        (fakecuda_set_filter_fn *)dlsym(cuda_load(), "fakecuda_set_filter");
    if (!set_filter)
        fail("calls can be failed only on the fake driver");
    target.function = function;
    target.number = number;
    target.from_then_on = from_then_on;
    set_filter(filter);
}

int64_t faults_mapped_bytes(void)
{
    return mapped_bytes;
}

static bool is_library(const void *caller)
{
    Dl_info info;
    return dladdr(caller, &info) && strstr(info.dli_fname, "libfeedshim");
}

static int64_t whole_pages(size_t bytes)
{
    int64_t page = sysconf(_SC_PAGESIZE);
    return ((int64_t)bytes + page - 1) / page * page;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved
EXPORT void *mmap(void *address, size_t bytes, int protection, int flags, int file, off_t offset)
{
    bool added = is_library(CALLER);
    if (added && fails("mmap")) {
        errno = ENOMEM;
        return MAP_FAILED;
    }
    void *memory = NEXT(mmap)(address, bytes, protection, flags, file, offset);
    if (added && memory != MAP_FAILED && !(flags & MAP_FIXED))
        mapped_bytes += whole_pages(bytes);
    return memory;
}

EXPORT int munmap(void *address, size_t bytes)
{
    int result = NEXT(munmap)(address, bytes);
    if (result == 0 && is_library(CALLER))
        mapped_bytes -= whole_pages(bytes);
    return result;
}

EXPORT int madvise(void *address, size_t bytes, int advice)
{
    if (is_library(CALLER) && fails("madvise")) {
        errno = EINVAL;
        return -1;
    }
    return NEXT(madvise)(address, bytes, advice);
}

EXPORT int pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                          void *(*start)(void *), void *argument)
{
    if (is_library(CALLER) && fails("pthread_create"))
        return EAGAIN;
    return NEXT(pthread_create)(thread, attributes, start, argument);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
