/* Keeps a crew's threads on different CPUs. Where no CPU is idle, the kernel wakes a worker on the
 * CPU where it slept, or on the waker's. If it preempts the leader there, or a worker with an item
 * in hand, the CPU goes to a third party next and the copy stalls for a whole time slice.
 *
 * Nobody is pinned: a worker may use every CPU but the leader's. */
#ifndef FEEDSHIM_COPY_WORKERS_AFFINITY_H
#define FEEDSHIM_COPY_WORKERS_AFFINITY_H

#include <sched.h>
#include <stdatomic.h>
#include <stdint.h>

struct placement {
    atomic_int leader_cpu;
    atomic_int workers_on[CPU_SETSIZE]; /* by where each last went to sleep */
};

/* A worker's own. CPUs are -1 while unknown. */
struct affinity {
    struct placement *placement;
    cpu_set_t allowed;
    cpu_set_t chosen; /* of those; any other affinity was set from outside */
    int avoided_cpu;
    int cpu;
    uint64_t next_move_ns;
};

void affinity_note_leader(struct placement *placement);

struct affinity affinity_init(struct placement *placement);
/* Both may move the worker, so it must hold no item. */
void affinity_before_sleep(struct affinity *affinity);
void affinity_after_sleep(struct affinity *affinity);

#endif
