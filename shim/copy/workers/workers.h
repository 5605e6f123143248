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

#define WORKERS_MAX_SLOTS 1024
#define CACHE_LINE 64

struct job {
    enum direction direction;
    struct layout host;
    size_t start; /* the offset of item 0 in the layout */
    size_t bytes;
    char *ring;
    size_t item_size;
    size_t slots;
    memcpy_fn *move;
    unsigned helpers; /* workers worth waking */
};

struct workers {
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
    struct placement placement;
    alignas(CACHE_LINE) atomic_uint_fast64_t finished[WORKERS_MAX_SLOTS]; /* ticket + 1, by slot */
};

/* Starts up to `count` workers, on `cpus` unless NULL, and returns how many. They never end. */
unsigned workers_start(struct workers *workers, unsigned count, const cpu_set_t *cpus);

/* The rest is for the leader. */
void workers_begin(struct workers *workers, const struct job *job);
/* Items below `count` may now be copied. */
void workers_open(struct workers *workers, size_t count);
/* Copies one open item, if there is one. */
bool workers_help(struct workers *workers);
bool workers_has_finished(const struct workers *workers, size_t item);
/* Withdraws unclaimed items and waits for the claimed ones from `unfinished` on. */
void workers_end(struct workers *workers, size_t unfinished);

#endif
