/* Calls every hooked function of the recording driver, reached by the route in argv[1], and prints
 * "symbol owner verdict": the file that holds the pointer, and whether the call arrived whole. */
#include <dlfcn.h>
#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "driver/driver.h"
#include "owner.h"
#include "recorder.h"

#define WORDS 16

#define NAME(symbol, ...) #symbol,
static const char *const symbols[] = {DRIVER_HOOKED_FUNCTIONS(NAME) "cuMemcpyHtoD_v3"};

/* Both ABIs pass every parameter that the driver takes in whole words, and ignore extra ones. */
typedef CUresult any_fn(void *, void *, void *, void *, void *, void *, void *, void *, void *,
                        void *, void *, void *, void *, void *, void *, void *);

static void *library;
static struct recording *recording;

/* dlvsym is not interposed, so this is the C library's own dlsym. */
static void *plain_dlsym(void *handle, const char *name)
{
    void *libdl = dlopen("libdl.so.2", RTLD_NOW);
    void *plain = dlvsym(libdl, "dlsym", "GLIBC_2.2.5");
    if (!plain)
        plain = dlvsym(libdl, "dlsym", "GLIBC_2.17");
    return ((void *(*)(void *, const char *))plain)(handle, name);
}

/* As a runtime does it: the first entry is asked for the one that serves the rest. */
static void *look_up(const char *symbol, int lookup_abi)
{
    const char *abi = strstr(symbol, "_v");
    int version = RECORDER_VERSION(abi ? abi[2] - '0' : 1);
    uint64_t flags = strstr(symbol, "_pt") ? RECORDER_PER_THREAD : 0;
    char name[64];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(symbol, "_"), symbol);

    void *lookup = NULL;
    void *function = NULL;
    cuGetProcAddress_fn *first = (cuGetProcAddress_fn *)dlsym(library, "cuGetProcAddress");
    first("cuGetProcAddress", &lookup, RECORDER_VERSION(lookup_abi), 0);
    if (lookup_abi == 1)
        ((cuGetProcAddress_fn *)lookup)(name, &function, version, flags);
    else
        ((cuGetProcAddress_v2_fn *)lookup)(name, &function, version, flags, NULL);
    return function;
}

static void *reach(const char *route, const char *symbol)
{
    if (strcmp(route, "dlsym") == 0)
        return dlsym(library, symbol);
    if (strcmp(route, "linked") == 0) /* what the loader binds a -lcuda program to */
        return plain_dlsym(RTLD_DEFAULT, symbol);
    return look_up(symbol, strcmp(route, "cuGetProcAddress") == 0 ? 1 : 2);
}

/* Each word differs, has its high half set, and may be followed as a pointer to any depth. */
static CUresult call(void *function, const char *symbol, CUresult result, struct recording *seen)
{
    static void *cells[WORDS][64];
    void *w[WORDS];
    for (size_t i = 0; i < WORDS; i++) {
        w[i] = cells[i];
        for (size_t j = 0; j < 64; j++)
            cells[i][j] = cells[i];
    }
    recording->watched = symbol;
    recording->result = result;
    recording->calls = 0;
    errno = EDOM;
    result = ((any_fn *)function)(w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8], w[9], w[10],
                                  w[11], w[12], w[13], w[14], w[15]);
    *seen = *recording;
    recording->watched = NULL;
    return result;
}

static const char *verdict(void *function, const char *symbol, CUresult result)
{
    struct recording direct;
    struct recording routed;
    call(plain_dlsym(library, symbol), symbol, result, &direct);
    if (call(function, symbol, result, &routed) != result)
        return "result-changed";
    if (errno != EDOM)
        return "errno-changed";
    if (routed.calls != 1)
        return routed.calls ? "repeated" : "never-arrived";
    return memcmp(direct.arguments, routed.arguments, direct.size) ? "arguments-changed" : "whole";
}

int main(int argc, char **argv)
{
    if (argc != 2)
        return EXIT_FAILURE;
    bool linked = strcmp(argv[1], "linked") == 0;
    library = dlopen("libcuda.so.1", RTLD_NOW | (linked ? RTLD_GLOBAL : RTLD_LOCAL));
    recording = library ? dlsym(library, "recording") : NULL;
    if (!recording) {
        fprintf(stderr, "%s\n", dlerror());
        return EXIT_FAILURE;
    }

    for (size_t i = 0; i < sizeof symbols / sizeof *symbols; i++) {
        void *function = reach(argv[1], symbols[i]);
        const char *outcome = "absent";
        if (function)
            outcome = verdict(function, symbols[i], CUDA_SUCCESS);
        if (strcmp(outcome, "whole") == 0)
            outcome = verdict(function, symbols[i], 7000 + (int)i);
        printf("%s %s %s\n", symbols[i], owner_of(function), outcome);
    }
    printf("own_lookups - %u\n", recording->own_lookups);
    return EXIT_SUCCESS;
}
