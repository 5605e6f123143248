/* Replays "name version flags" lines from stdin ("-" is the empty name) through the entry named in
 * argv[1], and prints each request with its "code status symbol owner". */
#include <stdio.h>
#include <stdlib.h>

#include "driver/driver.h"
#include "owner.h"

#define NAME(symbol, ...) #symbol,
static const char *const hooked[] = {DRIVER_HOOKED_FUNCTIONS(NAME)};

/* The symbol for which dlsym gives the same pointer. */
static const char *symbol_of(void *library, const void *function)
{
    static void *found[sizeof hooked / sizeof *hooked];
    for (size_t i = 0; function && i < sizeof hooked / sizeof *hooked; i++) {
        if (!found[i])
            found[i] = dlsym(library, hooked[i]);
        if (found[i] == function)
            return hooked[i];
    }
    return function ? "other" : "none";
}

int main(int argc, char **argv)
{
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    void *entry = library && argc == 2 ? dlsym(library, argv[1]) : NULL;
    if (!entry) {
        fprintf(stderr, "%s\n", dlerror());
        return EXIT_FAILURE;
    }

    char name[128];
    int version;
    unsigned flags;
    for (unsigned line = 0; scanf("%127s %d %u", name, &version, &flags) == 3; line++) {
        const char *asked = strcmp(name, "-") == 0 ? "" : name;
        void *function = NULL;
        unsigned status = 77;
        CUresult code;
        if (strcmp(argv[1], "cuGetProcAddress") == 0)
            code = ((cuGetProcAddress_fn *)entry)(asked, &function, version, flags);
        else /* Runtimes pass no status pointer; other callers do. */
            code = ((cuGetProcAddress_v2_fn *)entry)(asked, &function, version, flags,
                                                     line % 2 ? &status : NULL);
        printf("%s %d %u %d %u %s %s\n", name, version, flags, code, status,
               symbol_of(library, function), owner_of(function));
    }
    return EXIT_SUCCESS;
}
