/* The program's live allocations, and totals by kind. Written by the program's threads and read for
 * a snapshot. LOCK_ALLOCATIONS guards the table of blocks; the totals are atomic. */
#ifndef FEEDSHIM_STATS_RECORDS_ALLOCATIONS_H
#define FEEDSHIM_STATS_RECORDS_ALLOCATIONS_H

#include "driver/types.h"
#include "report/model.h"

struct stats_block {
    uint64_t key;
    uint64_t bytes; /* 0: no block */
    CUcontext owner;
    enum alloc_kind kind;
};

void allocations_add(struct stats_block block, uint64_t elapsed_ns);

/* Takes a block out of the table before the driver frees it and hands its address to another
 * thread. `kind` is as for stats_free_begin. An unknown block comes back with no bytes. */
struct stats_block allocations_take(enum alloc_kind kind, uint64_t key);
/* Then one of these: the free succeeded, or it failed. */
void allocations_freed(struct stats_block block, uint64_t elapsed_ns);
void allocations_put_back(struct stats_block block);

void allocations_drop_context(CUcontext context);

/* What the program holds on its GPUs now. */
uint64_t allocations_device_bytes(void);

void allocations_fill(struct report *report);

#endif
