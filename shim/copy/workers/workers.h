/* The worker threads (feedshim-copy) of one GPU. They only copy bytes between the program's memory
 * and a ring of pinned memory, and make no CUDA call.
 *
 * A job is the host's part of one copy, cut into equal items; item i uses slot i % slots of the
 * ring. The leader is the program's thread that holds the GPU's pinned pool. It opens items in
 * order, and it or any worker claims an open one by taking the next ticket.
 *
 * There is no lock. workers_end waits for every claimed item, so the job cannot change under a
 * worker that holds a claim, and a worker reads it at no other time. */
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
    unsigned helpers;  /* workers worth waking */
    bool checks_pages; /* an item that would raise a signal is refused (see pages.h) */
};

struct workers {
    struct job job;
    /* Item i has ticket first_ticket + i. Tickets keep counting from job to job, so a slow worker
     * can never claim an item with a ticket that it read during an earlier job. */
    uint64_t first_ticket;
    alignas(CACHE_LINE) atomic_uint_fast64_t next_ticket;
    atomic_uint_fast64_t open_tickets;          /* those below it may be claimed */
    alignas(CACHE_LINE) atomic_uint wake_count; /* the futex on which workers sleep */
    atomic_int sleepers;
    atomic_uint joined; /* workers that have claimed an item of this job */
    /* An item of this job was refused. Set before that item counts as finished. */
    atomic_bool is_refused;
    int size; /* the number of workers */
    struct placement placement;
    alignas(CACHE_LINE) atomic_uint_fast64_t finished[WORKERS_MAX_SLOTS]; /* ticket + 1, by slot */
};

/* Starts workers until there are `count`, on `cpus` unless NULL, and returns how many there are.
 * They never end. */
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
