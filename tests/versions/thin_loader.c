/* A libcuda.so.1 like WSL2's: its exports jump into another file, $THIN_INNER, whose own functions
 * cuGetProcAddress hands out. The tests compile it with FUNCTIONS(X) listing that file's exports.
 * Given $THIN_LOG, it writes each look-up there as "name version flags". */
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifndef FUNCTIONS
#define FUNCTIONS(X) X(cuInit)
#endif

#if defined(__aarch64__)
#define JUMP(slot) "adrp x16, " slot "; ldr x16, [x16, :lo12:" slot "]; br x16"
#else
#define JUMP(slot) "jmp *" slot "(%rip)"
#endif
#define EXPORT(name)                                                                               \
    __attribute__((used)) static void *slot_##name;                                                \
    __asm__(".text; .globl " #name "; .type " #name ", %function; " #name ": " JUMP("slot"         \
                                                                                    "_" #name));
FUNCTIONS(EXPORT)

typedef int look_up_fn(const char *name, void **function, int version, uint64_t flags,
                       void *status);
static void *inner;
static FILE *requests;

static void *find(const char *symbol);

static int note(const char *entry, const char *name, void **function, int version, uint64_t flags,
                void *status)
{
    fprintf(requests, "%s %d %u\n", *name ? name : "-", version, (unsigned)flags);
    int result = ((look_up_fn *)dlsym(inner, entry))(name, function, version, flags, status);
    if (result == 0 && strcmp(name, "cuGetProcAddress") == 0)
        *function = find(version < 12000 ? name : "cuGetProcAddress_v2");
    return result;
}

static int note_first(const char *name, void **function, int version, uint64_t flags)
{
    return note("cuGetProcAddress", name, function, version, flags, NULL);
}

static int note_second(const char *name, void **function, int version, uint64_t flags, void *status)
{
    return note("cuGetProcAddress_v2", name, function, version, flags, status);
}

static void *find(const char *symbol)
{
    if (requests && strcmp(symbol, "cuGetProcAddress") == 0)
        return (void *)note_first;
    if (requests && strcmp(symbol, "cuGetProcAddress_v2") == 0)
        return (void *)note_second;
    return dlsym(inner, symbol);
}

__attribute__((constructor)) static void load(void)
{
    const char *log = getenv("THIN_LOG");
    requests = log ? fopen(log, "w") : NULL;
    inner = dlopen(getenv("THIN_INNER"), RTLD_NOW);
#define FILL(name) slot_##name = find(#name);
    FUNCTIONS(FILL)
}
