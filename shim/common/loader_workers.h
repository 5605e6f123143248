/* What is known of a DataLoader's workers in general. The report's advice, the count that `auto`
 * chooses (through dataloader/bridge.c) and the pinning all go by it. No code. */
#ifndef FEEDSHIM_COMMON_LOADER_WORKERS_H
#define FEEDSHIM_COMMON_LOADER_WORKERS_H

#define LOADER_MOST_WORKERS 64
#define LOADER_WORKERS_A_CORE 4 /* at most, for fetches that mostly wait for storage */
/* Workers keep up only with this much to spare: fetches vary, and batches must come in order. */
#define LOADER_HEADROOM 1.25
/* What a batch from a worker costs the loop, besides unpickling it. */
#define LOADER_RECEIVING_NS 800e3
/* With the thread that asks. These fill the memory bus; more would take cores from the workers. */
#define LOADER_PINNING_THREADS 8

#endif
