#include "recorder.h"

#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#pragma GCC visibility push(default)

struct recording recording;

struct argument {
    const void *bytes;
    size_t size;
};

// NOLINTBEGIN(bugprone-sizeof-expression,bugprone-macro-parentheses)
/* ARGUMENTS(a, b) lists each parameter's address and size; the padding `none` ends the list. */
static const char none;
#define ONE(x)                                                                                     \
    {                                                                                              \
        &x, sizeof x                                                                               \
    }
#define ELEVEN(a, b, c, d, e, f, g, h, i, j, k, ...)                                               \
    ONE(a), ONE(b), ONE(c), ONE(d), ONE(e), ONE(f), ONE(g), ONE(h), ONE(i), ONE(j), ONE(k),        \
        ONE(none)
#define ARGUMENTS(...)                                                                             \
    ELEVEN(__VA_ARGS__ __VA_OPT__(, ) none, none, none, none, none, none, none, none, none, none,  \
           none, none)

static CUresult record(const char *symbol, const struct argument *arguments);

#define DEFINE(symbol, class, parameters, arguments)                                               \
    CUresult symbol parameters                                                                     \
    {                                                                                              \
        return record(#symbol, (struct argument[]){ARGUMENTS arguments});                          \
    }
#define RECORDER_FUNCTIONS(X)                                                                      \
    DRIVER_HOOKED_FUNCTIONS(X)                                                                     \
    X(cuMemcpyHtoD_v3, COPY,                                                                       \
      (size_t a, size_t b, size_t c, size_t d, size_t e, size_t f, size_t g, size_t h, size_t i),  \
      (a, b, c, d, e, f, g, h, i))
RECORDER_FUNCTIONS(DEFINE)
// NOLINTEND(bugprone-sizeof-expression,bugprone-macro-parentheses)

static void *find(const char *name, int abi, const char *suffix)
{
#define ROW(symbol, ...) {#symbol, (void *)(symbol)},
    static const struct {
        const char *symbol;
        void *address;
    } rows[] = {RECORDER_FUNCTIONS(ROW)};

    char symbol[128];
    if (abi == 1)
        snprintf(symbol, sizeof symbol, "%s%s", name, suffix);
    else
        snprintf(symbol, sizeof symbol, "%s_v%d%s", name, abi, suffix);
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++)
        if (strcmp(rows[i].symbol, symbol) == 0)
            return rows[i].address;
    return NULL;
}

static CUresult get_proc_address(const struct argument *arguments)
{
    const char *name = *(const char *const *)arguments[0].bytes;
    void **function = *(void **const *)arguments[1].bytes;
    int abi = (*(const int *)arguments[2].bytes - RECORDER_VERSION(0)) / 1000;
    bool per_thread = *(const uint64_t *)arguments[3].bytes == RECORDER_PER_THREAD;

    *function = per_thread ? find(name, abi, "_ptsz") : NULL;
    if (!*function && per_thread)
        *function = find(name, abi, "_ptds");
    if (!*function)
        *function = find(name, abi, "");
    return *function ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

/* The real driver looks up its own names, while it loads and again in cuInit. */
__attribute__((constructor)) static void look_up_own_names(void)
{
    if (!getenv("RECORDER_LOOKS_UP"))
        return;
    void *self = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
    void *handles[] = {self, RTLD_DEFAULT};
    for (size_t i = 0; i < sizeof handles / sizeof *handles; i++) {
        CUresult (*synchronize)(void) = (CUresult(*)(void))dlsym(handles[i], "cuCtxSynchronize");
        recording.own_lookups += synchronize && synchronize() == CUDA_SUCCESS;
        recording.own_lookups += !dlsym(handles[i], "cuNoSuchEntry");
    }
    dlclose(self);
}

static CUresult record(const char *symbol, const struct argument *arguments)
{
    if (strcmp(symbol, "cuInit") == 0)
        look_up_own_names();
    if (!recording.watched || strcmp(symbol, recording.watched) != 0)
        return strstr(symbol, "cuGetProcAddress") ? get_proc_address(arguments) : CUDA_SUCCESS;

    recording.calls++;
    for (recording.size = 0; arguments->bytes != &none; arguments++) {
        memcpy(recording.arguments + recording.size, arguments->bytes, arguments->size);
        recording.size += arguments->size;
    }
    return recording.result;
}
