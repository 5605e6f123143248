/* The worker threads (feedshim-copy) of one GPU. They only copy bytes and take page faults, and
 * make no CUDA call.
 *
 * A job is the host's part of one copy, cut into equal items; item i uses slot i % slots of the
 * ring. It runs in a lane, and the workers serve all lanes at once. A lane's leader is the
 * program's thread that holds it. It opens items in order, and it or any worker claims an open one
 * by taking the lane's next ticket.
 *
 * There is no lock. lane_end waits for every claimed item, so the job cannot change under a worker
 * that holds a claim, and a worker reads it at no other time. */
#ifndef FEEDSHIM_COPY_WORKERS_WORKERS_H
#define FEEDSHIM_COPY_WORKERS_WORKERS_H

#include <sched.h>
#include <stdalign.h>
#include <stdatomic.h>

#include "copy/workers/affinity.h"
#include "copy/workers/job.h"

#define WORKERS_MAX_SLOTS 1024
#define CACHE_LINE 64

/* In the order in which the workers serve them. */
enum {
    LANE_RING,       /* held with the pinned pool */
    LANE_FIRST_HOST, /* these are for host-to-host copies */
    LANE_COUNT = LANE_FIRST_HOST + 3,
};

struct lane {
    struct workers *workers;
    struct job job;
    /* Item i has ticket first_ticket + i. Tickets keep counting from job to job, so a slow worker
     * can never claim an item with a ticket that it read during an earlier job. */
    uint64_t first_ticket;
    alignas(CACHE_LINE) atomic_uint_fast64_t next_ticket;
    atomic_uint_fast64_t open_tickets;      /* those below it may be claimed */
    alignas(CACHE_LINE) atomic_uint joined; /* workers that have claimed an item of this job */
    atomic_bool is_refused; /* an item of this job was; set before that item counts as finished */
    atomic_bool is_held;    /* only for a host lane */
    alignas(CACHE_LINE) atomic_uint_fast64_t finished[WORKERS_MAX_SLOTS]; /* ticket + 1, by slot */
};

struct workers {
    alignas(CACHE_LINE) atomic_uint wake_count; /* the futex on which workers sleep */
    atomic_int sleepers;
    atomic_int wanted; /* the sum of the running jobs' `helpers` */
    atomic_int size;   /* the number of workers */
    struct placement placement;
    struct lane lanes[LANE_COUNT];
};

/* On zeroed memory, before anything else. */
void workers_init(struct workers *workers);
/* Starts workers until there are `count`, on `cpus` unless NULL, and returns how many there are.
 * They never end. One caller at a time. */
unsigned workers_start(struct workers *workers, unsigned count, const cpu_set_t *cpus);

/* NULL if all are held. Never waits. */
struct lane *workers_take_host_lane(struct workers *workers);
void workers_release_host_lane(struct lane *lane);

/* The rest is for the leader, and is safe in a signal handler. */
void lane_begin(struct lane *lane, const struct job *job);
/* Items below `count` may now be copied. */
void lane_open(struct lane *lane, size_t count);
/* Copies one open item, if there is one. */
bool lane_help(struct lane *lane);
bool lane_has_finished(const struct lane *lane, size_t item);
/* Withdraws unclaimed items and waits for the claimed ones from `unfinished` on. */
void lane_end(struct lane *lane, size_t unfinished);

/* All of these steps, for a job that has a slot for each item. Returns how long the leader would
 * have taken alone, going by the items that it did. */
uint64_t lane_run(struct lane *lane, const struct job *job);

#endif
