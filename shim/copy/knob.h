/* Tuning constants that can be swept from the environment while they are being chosen. */
#include <stdlib.h>
static inline size_t knob(const char *name, size_t fallback)
{
    const char *value = getenv(name);
    return value ? strtoull(value, NULL, 0) : fallback;
}
#define KNOB(name, fallback)                                                                       \
    ({                                                                                             \
        static _Atomic size_t known;                                                               \
        if (!known)                                                                                \
            known = knob("KNOB_" #name, fallback) + 1;                                             \
        known - 1;                                                                                 \
    })
