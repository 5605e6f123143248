/* The things compared, and the driver entries that each one calls. */
#ifndef FEEDSHIM_BENCH_VARIANTS_H
#define FEEDSHIM_BENCH_VARIANTS_H

#include "../../../tests/support/cuda_api.h"

enum variant {
    VARIANT_STOCK,
    VARIANT_FEEDSHIM,
    VARIANT_PINNED,
    VARIANT_COUNT,
    VARIANT_CONTENDERS = VARIANT_PINNED, /* stock and feedshim */
};

/* The driver's own entries, which the preloaded library never sees. `cu` holds the hooked ones. */
extern struct cuda_api raw;

/* Starts the driver on device 0 and fills both tables. Exits if nothing is hooked. */
void variants_start(void);

const char *variant_name(enum variant variant);

static inline const struct cuda_api *variant_api(enum variant variant)
{
    return variant == VARIANT_FEEDSHIM ? &cu : &raw;
}

/* Who goes at `turn` of `round`: each of the first `count` variants leads equally often. */
static inline enum variant variant_at(unsigned round, unsigned turn, unsigned count)
{
    return (enum variant)((round + turn) % count);
}

#endif
