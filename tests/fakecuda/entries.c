/* The exported functions, and cuGetProcAddress's table of them, both from the rows of entries.def:
 *   ENTRY(name, ABI suffix, first version, what it needs, parameters, host address, what it does)
 *   PAIR(name, ABI suffix, per-thread suffix, ...the same): also a per-thread-stream twin */
#include <string.h>

#include "copy.h"
#include "driver/driver.h"
#include "fakecuda.h"
#include "kernel.h"
#include "memory.h"
#include "stream.h"

#ifndef DRIVER_VERSION
#define DRIVER_VERSION DRIVER_KNOWN_VERSION
#endif

#define NOT_MODELLED ERROR_NOT_SUPPORTED
#define OR_DEFAULT(stream) ((stream) ? (stream) : default_stream)
#define STREAM OR_DEFAULT(stream)

enum {
    FLAG_PER_THREAD = 2,
    STATUS_FOUND = 0,
    STATUS_NOT_FOUND = 1,
    STATUS_VERSION_TOO_LOW = 2,
};

struct entry {
    const char *name, *symbol;
    int since;
    void *function, *per_thread_function;
    const char *per_thread_symbol;
};

/* Holds the definitions below to the library's declarations. */
#define DECLARE(symbol, ...) EXPORT symbol##_fn symbol;
DRIVER_HOOKED_FUNCTIONS(DECLARE)
DRIVER_CALLED_FUNCTIONS(DECLARE)

static CUresult look_up(const char *name, void **function, int version, uint64_t flags,
                        unsigned *status);

static CUresult look_up_strictly(const char *name, void **function, int version, uint64_t flags)
{
    CUresult result = look_up(name, function, version, flags, NULL);
    return result || *function ? result : ERROR_NOT_FOUND;
}

static CUresult get_version(int *version)
{
    *version = settings.version ? settings.version : DRIVER_VERSION;
    return CUDA_SUCCESS;
}

static CUresult get_error_name(CUresult error, const char **name)
{
#define ERROR_ROW(suffix, value) {value, "CUDA_ERROR_" #suffix},
    static const struct {
        CUresult error;
        const char *name;
    } rows[] = {{CUDA_SUCCESS, "CUDA_SUCCESS"}, FAKE_ERRORS(ERROR_ROW)};
    *name = NULL;
    for (size_t i = 0; i < sizeof(rows) / sizeof(rows[0]); i++)
        if (rows[i].error == error)
            *name = rows[i].name;
    return *name ? CUDA_SUCCESS : ERROR_INVALID_VALUE;
}

CUresult cuInit(unsigned flags)
{
    CUresult result = call_enter("cuInit", __builtin_return_address(0), NULL, NEEDS_NOTHING);
    if (result)
        return result;
    call_leave(result);
    return call_init(flags);
}

// NOLINTBEGIN(bugprone-macro-parentheses,misc-unused-parameters): the driver's signatures
#pragma GCC diagnostic ignored "-Wunused-parameter"
#define DEFINE(symbol, stream_zero, needs, parameters, host, call)                                 \
    EXPORT CUresult symbol parameters                                                              \
    {                                                                                              \
        __attribute__((unused)) CUstream default_stream = stream_zero;                             \
        CUresult refusal = call_enter(#symbol, __builtin_return_address(0), host, NEEDS_##needs);  \
        return refusal ? refusal : call_leave(call);                                               \
    }
#define ENTRY(name, abi, since, ...) DEFINE(name##abi, CU_STREAM_LEGACY, __VA_ARGS__)
#define PAIR(name, abi, twin, since, ...)                                                          \
    DEFINE(name##abi, CU_STREAM_LEGACY, __VA_ARGS__)                                               \
    DEFINE(name##abi##twin, CU_STREAM_PER_THREAD, __VA_ARGS__)
#include "entries.def"
#undef ENTRY
#undef PAIR
// NOLINTEND(bugprone-macro-parentheses,misc-unused-parameters)

#define ENTRY(name, abi, since, ...) {#name, #name #abi, since, (void *)name##abi, NULL, NULL},
#define PAIR(name, abi, twin, since, ...)                                                          \
    {#name, #name #abi, since, (void *)name##abi, (void *)name##abi##twin, #name #abi #twin},
static const struct entry entries[] = {ENTRY(cuInit, , 2000, )
#include "entries.def" // NOLINT(readability-duplicate-include): the same rows, as a table
};

static CUresult look_up(const char *name, void **function, int version, uint64_t flags,
                        unsigned *status)
{
    if (!name || !function || flags > FLAG_PER_THREAD)
        return ERROR_INVALID_VALUE;
    const struct entry *best = NULL;
    unsigned failure = STATUS_NOT_FOUND;
    for (size_t i = 0; i < sizeof(entries) / sizeof(entries[0]); i++) {
        const struct entry *entry = &entries[i];
        if (strcmp(entry->name, name) != 0 || (settings.version && entry->since > settings.version))
            continue;
        if (entry->since > version)
            failure = STATUS_VERSION_TOO_LOW;
        else if (!best || entry->since > best->since)
            best = entry;
    }
    *function = NULL;
    if (best) {
        bool per_thread = flags == FLAG_PER_THREAD && best->per_thread_function;
        failure = STATUS_NOT_FOUND;
        if (!settings_find(settings.hide, per_thread ? best->per_thread_symbol : best->symbol,
                           NULL))
            *function = per_thread ? best->per_thread_function : best->function;
    }
    if (status)
        *status = *function ? STATUS_FOUND : failure;
    return CUDA_SUCCESS;
}
