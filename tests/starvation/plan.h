/* What the loop program does, from NAME=NUMBER arguments. */
#ifndef FEEDSHIM_STARVATION_PLAN_H
#define FEEDSHIM_STARVATION_PLAN_H

#include <stdint.h>

/* X(name, default); a step does them in this order. */
#define PLAN_FIELDS(X)                                                                             \
    X(startup_us, 0)                                                                               \
    X(steps, 20)                                                                                   \
    X(devices, 1)      /* kernels go to the first; each further one gets half as long a one */     \
    X(non_blocking, 0) /* streams of this kind, ... */                                             \
    X(blocking, 0)     /* ... or this, ... */                                                      \
    X(per_thread, 0)   /* ... or this; else the legacy stream */                                   \
    X(graph, 0)        /* the kernels are captured once and replayed */                            \
    X(sleep_us, 0)                                                                                 \
    X(sleep_every, 1)                                                                              \
    X(compute_us, 0)                                                                               \
    X(allocate, 0) /* bytes, freed after the kernels */                                            \
    X(upload, 0)   /* bytes */                                                                     \
    X(pinned, 0)                                                                                   \
    X(prefetch, 0) /* the upload is for the next step, on a stream of its own */                   \
    X(kernels, 1)                                                                                  \
    X(kernel_us, 5000)                                                                             \
    X(download, 0) /* bytes */                                                                     \
    X(sync, 1)                                                                                     \
    X(renew, 0) /* the step ends by resetting the device and starting afresh */                    \
    X(tail_us, 0)

#define PLAN_MEMBER(name, initial) uint64_t name;
struct plan {
    PLAN_FIELDS(PLAN_MEMBER)
};

/* Exits with 2 on an argument that it does not know. */
struct plan plan_read(char **arguments);

#endif
