/* The contexts that a process's programs share, and the settings of its run. */
#ifndef FEEDSHIM_TESTS_DIFFERENTIAL_WORLD_H
#define FEEDSHIM_TESTS_DIFFERENTIAL_WORLD_H

#include "../fakecuda/fakecuda.h"
#include "actor.h"

enum {
    SITE_PRIMARY,
    SITE_CREATED,      /* a second context on the same device */
    SITE_OTHER_DEVICE, /* if there is one */
    SITE_KINDS,
};

struct world {
    bool on_fake;
    bool eager; /* from FEEDSHIM_MODE, which a stock run is given too */
    bool kernels_reach_host;
    struct restraint restraint; /* set before world_start */
    bool huge;
    size_t site_count;
    struct site sites[SITE_KINDS];
};
extern struct world world;

void world_start(void);
/* Made on first use, and again after world_drop. For the main thread, while it is alone. */
const struct site *world_site(size_t index);
/* By reset, release or destruction. */
void world_drop(size_t index, bool resets);
void world_stop(void);
struct actor *world_new_actor(uint64_t seed);
/* All zero on a real driver. */
struct fakecuda_usage world_usage(void);

/* A number from /proc/self/status. */
long process_status(const char *field);
long process_descriptors(void);
/* Exits with 2 if the argument is missing or not a number. */
uint64_t number_argument(int count, char **arguments, int index, const char *usage);

#endif
