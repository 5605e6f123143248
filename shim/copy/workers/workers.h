/* The worker threads of one GPU. They only copy bytes between the program's memory and a ring.
 *
 * A job is a row of items; item i uses slot i % slots. One leader, the thread that holds the GPU's
 * pool, opens items in order; anyone may claim an open one. The leader outlasts every claim, so a
 * worker reads the job only while it holds one. */
#ifndef FEEDSHIM_COPY_WORKERS_WORKERS_H
#define FEEDSHIM_COPY_WORKERS_WORKERS_H

#include <sched.h>
#include <stdalign.h>
#include <stdatomic.h>

#include "copy/workers/affinity.h"
#include "copy/workers/layout.h"
#include "copy/workers/memcpy.h"
#include "report/kinds.h"

#define CREW_MAX_SLOTS 1024
#define CACHE_LINE 64

struct job {
    enum direction direction;
    struct layout host;
    size_t start; /* the offset of item 0 in the layout */
    size_t bytes;
    char *ring;
    size_t item_size;
    size_t slots;
    move_fn *move;
    unsigned helpers; /* workers worth waking */
};

struct crew {
    struct job job;
    /* Tickets run on from job to job, so a slow worker can never claim with a stale one. */
    uint64_t first_ticket;
    alignas(CACHE_LINE) atomic_uint_fast64_t next_ticket;
    atomic_uint_fast64_t open_tickets;
    alignas(CACHE_LINE) atomic_uint bell; /* a futex */
    atomic_int sleepers;
    atomic_uint joined; /* workers that have claimed an item of this job */
    int size;
    bool is_confined;
    cpu_set_t cpus;
    struct seating seating;
    alignas(CACHE_LINE) atomic_uint_fast64_t finished[CREW_MAX_SLOTS]; /* ticket + 1, by slot */
};

/* Starts up to `count` workers, on `cpus` unless NULL, and returns how many. They never end. */
unsigned crew_hire(struct crew *crew, unsigned count, const cpu_set_t *cpus);

/* The rest is for the leader. */
void crew_begin(struct crew *crew, const struct job *job);
/* Items below `count` may now be copied. */
void crew_open(struct crew *crew, size_t count);
/* Copies one open item, if there is one. */
bool crew_help(struct crew *crew);
bool crew_has_finished(const struct crew *crew, size_t item);
/* Withdraws unclaimed items and waits for the claimed ones from `unfinished` on. */
void crew_end(struct crew *crew, size_t unfinished);

#endif
