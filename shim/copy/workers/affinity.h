/* Keeps the leader and the workers of one GPU (see workers.h) on different CPUs. Where no CPU is
 * idle, the kernel wakes a worker on the CPU where it slept, or on the waker's. If it preempts the
 * leader there, or a worker that has claimed an item, the scheduler may run an unrelated thread
 * next, and the copy stalls for a whole time slice. No thread is pinned: a worker may use every CPU
 * but the leader's. SCHED_BATCH, under which workers never preempt, gains less than half as much.
 *
 * affinity_note_leader runs on the leader, the rest on each worker. No lock: the shared state is
 * atomic, and a stale value costs only speed. */
#ifndef FEEDSHIM_COPY_WORKERS_AFFINITY_H
#define FEEDSHIM_COPY_WORKERS_AFFINITY_H

#include <sched.h>
#include <stdatomic.h>
#include <stdint.h>

/* Shared by the leader and its workers. */
struct placement {
    atomic_int leader_cpu;
    atomic_int workers_on[CPU_SETSIZE]; /* how many workers last went to sleep on each CPU */
};

/* Private to one worker. CPUs are -1 while unknown. */
struct affinity {
    struct placement *placement;
    cpu_set_t allowed; /* the mask that the worker was given from outside */
    cpu_set_t chosen;  /* the subset that it last set for itself */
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
