/* The line in which copies from several threads wait for one GPU's pinned pool. One staged copy
 * already keeps the workers and the link busy, so taking turns loses little, while a copy left to
 * the driver would be several times slower and would hold up the staged one too.
 *
 * A turn guards nothing: the pool has its own lock. Nobody waits for a holder that has stopped
 * moving, since that may be stuck behind a kernel or a page fault that needs the waiter.
 *
 * Runs on the program's threads. `lock`, LOCK_TURNS, is held for a few instructions. */
#ifndef FEEDSHIM_COPY_POOLS_TURNS_H
#define FEEDSHIM_COPY_POOLS_TURNS_H

#include <stdatomic.h>
#include <stddef.h>

#include "common/lock.h"

#define TURNS_MAX_WAITERS 64

struct turns {
    struct lock lock;
    size_t copies; /* the holder's and the waiters' */
    size_t bytes;  /* of those copies */
    uint64_t arrivals;
    _Atomic uint64_t moved_ns; /* when the holder last made progress */
    struct waiter {
        uint64_t arrival;       /* 0: this entry is free */
        atomic_uint is_granted; /* the futex on which the waiter sleeps */
    } waiters[TURNS_MAX_WAITERS];
};

/* One copy's place. Zero at first. */
struct turn {
    struct turns *held; /* NULL unless it is this copy's turn */
    size_t bytes;
};

enum turn_answer {
    TURN_TAKEN,
    TURN_TOO_FAR, /* the driver would finish this copy before its turn came */
    TURN_STALLED,
};

/* Waits for the turn, unless the copy has it already. */
enum turn_answer turns_take(struct turns *turns, struct turn *turn, size_t bytes);
/* These do nothing for a copy that does not have the turn. */
void turns_note_progress(const struct turn *turn);
void turns_leave(struct turn *turn);

#endif
