/* What the programs of this folder share. Each prints what it saw, and nothing that varies. */
#ifndef FEEDSHIM_TESTS_VERSIONS_STEPS_H
#define FEEDSHIM_TESTS_VERSIONS_STEPS_H

#include "../support/kernels.h"

#define BYTES (8 * MIB)
#define HOLD (150 * MILLISECONDS) /* ample for an upload to read its source too early */

enum {
    OLD = 1, /* pattern seeds */
    NEW = 2,
};

extern struct kernels kernels;
extern char *source; /* pageable; starts as OLD */
extern CUdeviceptr destination;

/* Pins nothing, since that alone would hold synchronous uploads back. */
void start(void);

/* By "dlsym", or by "lookup" of the symbol's name at this version. */
void *reach(const char *route, const char *symbol, int version);

/* A host function that fills the source with NEW. */
void fill_source(void *unused);

/* Uploads the source synchronously, and prints whether NEW arrived. */
void upload_and_check(void);

/* An upload behind a kernel, which feedshim overlaps if it may. */
void upload_behind_kernel(void);

/* Launches into a capture for long enough that a sampler would spoil it, and prints the codes. */
void launch_while_capturing(CUstream stream);

#endif
