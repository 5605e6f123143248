/* What kernels.c needs to know of each kernel. */
#ifndef FEEDSHIM_SUPPORT_KERNEL_TABLE_H
#define FEEDSHIM_SUPPORT_KERNEL_TABLE_H

#include "../fakecuda/fakecuda.h"
#include "kernels.h"

#define KERNEL_MAX_PARAMETERS 4

struct kernel_definition {
    const char *name;       /* in kernels.ptx */
    size_t parameter_count; /* each is a uint64_t */
    bool parallel;          /* else one thread runs it */
    fakecuda_twin *twin;
};

extern const struct kernel_definition kernel_table[KERNEL_COUNT];
extern const char kernels_ptx[];

#endif
