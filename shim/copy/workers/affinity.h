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

struct seating {
    atomic_int leader_cpu;
    atomic_int workers_on[CPU_SETSIZE]; /* by where each last went to sleep */
};

/* A worker's own. CPUs are -1 while unknown. */
struct seat {
    struct seating *seating;
    cpu_set_t allowed;
    cpu_set_t chosen; /* of those; any other affinity was set from outside */
    int avoided_cpu;
    int cpu;
    uint64_t next_move_ns;
};

void seating_note_leader(struct seating *seating);

struct seat seat_take(struct seating *seating);
/* Both may move the worker, so it must hold no item. */
void seat_before_sleep(struct seat *seat);
void seat_after_sleep(struct seat *seat);

#endif
