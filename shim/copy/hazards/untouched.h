/* Proves that no CPU has touched a range of shared memory. Its page tables are dropped, so that any
 * access faults, be it by PyTorch, NumPy, C or the kernel. Two things then show one:
 *
 * - The range has page tables again. That also shows another process's access to this one's memory,
 *   but the kernel may reclaim them.
 * - The process has had a page fault. That is never forgotten, but other memory faults too, so it
 *   serves only for a moment: from when the program can first reach the range.
 *
 * Neither needs a privilege or a recent kernel. The caller holds LOCK_OFFERS. */
#ifndef FEEDSHIM_COPY_HAZARDS_UNTOUCHED_H
#define FEEDSHIM_COPY_HAZARDS_UNTOUCHED_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Tries both on a page of its own: a sandbox may answer without counting. */
bool untouched_can_be_proved(void);

/* Only for a shared mapping: private memory would lose its contents. False from the first time that
 * a range may have been registered with io_uring, RDMA or VFIO, which write without page tables. */
bool untouched_begin(uint64_t start, size_t bytes);
uint64_t untouched_count_faults(void);
/* Since untouched_begin, and since the process had that many faults. */
enum untouched_answer {
    UNTOUCHED,
    UNTOUCHED_IN_DOUBT, /* only the count has changed, most likely for other memory */
    TOUCHED,
};
enum untouched_answer untouched_since(uint64_t start, size_t bytes, uint64_t faults);

#endif
