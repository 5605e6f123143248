/* The library's locks, in the one order in which a thread may wait for them. Sanitizer builds
 * assert that order; in other builds these functions are the bare pthread calls. */
#ifndef FEEDSHIM_COMMON_LOCK_H
#define FEEDSHIM_COMMON_LOCK_H

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

#include "common/invariant.h"

/* Outermost first: a thread may wait for a lock only if all that it holds stand above it here. */
enum lock_rank {
    /* shim/dataloader */
    LOCK_ARENAS,

    /* shim/publish */
    LOCK_REPORT_FILES,
    LOCK_PUBLISH,

    /* shim/fetch */
    LOCK_FETCH_TASKS,

    /* shim/copy */
    LOCK_CAPTURE_HOLD,
    LOCK_OFFERS,
    LOCK_PINNED_POOL,
    LOCK_CONTEXT_VISITS,
    LOCK_ALLOC_CACHE_FREES,
    LOCK_DEVICE_POOL,
    LOCK_HOST_WRITERS,
    LOCK_ALIASES,
    LOCK_CONTEXTS,
    LOCK_ALLOC_CACHE,
    LOCK_TURNS,
    LOCK_GOVERNOR,
    LOCK_RANGES,
    LOCK_CAPTURE_ORIGINS,

    /* shim/stats */
    LOCK_PAUSE_GATE,
    LOCK_STREAMS,
    LOCK_EVENT_PAIRS,
    LOCK_CLASSIFY,
    LOCK_SITES,
    LOCK_ALLOCATIONS,
    LOCK_LOADERS,
    LOCK_STEADY,

    /* shim/driver */
    LOCK_DRIVER_TABLE,

    LOCK_RANK_COUNT,
};

struct lock {
    pthread_mutex_t mutex;
    enum lock_rank rank;
};

// clang-format off
#define LOCK_INITIALIZER(rank) {PTHREAD_MUTEX_INITIALIZER, rank}
// clang-format on

/* Whatever excludes other threads without being a `struct lock` (a read-write lock, a flag) takes
 * part through these three: before it may wait, once it is held, and when it is given up. */
#ifdef FEEDSHIM_CHECKED
void lock_check_order(enum lock_rank rank);
void lock_note_taken(enum lock_rank rank);
void lock_note_released(enum lock_rank rank);
#else
#define lock_check_order(rank) ((void)(rank))
#define lock_note_taken(rank) ((void)(rank))
#define lock_note_released(rank) ((void)(rank))
#endif

/* Whether the calling thread holds a lock of this rank. Only for use in an INVARIANT. */
bool lock_is_held(enum lock_rank rank);

static inline void lock_take(struct lock *lock)
{
    lock_check_order(lock->rank);
    pthread_mutex_lock(&lock->mutex);
    lock_note_taken(lock->rank);
}

/* Never waits, so it may go against the order. */
static inline bool lock_try(struct lock *lock)
{
    bool is_taken = pthread_mutex_trylock(&lock->mutex) == 0;
    if (is_taken)
        lock_note_taken(lock->rank);
    return is_taken;
}

/* False if the lock is still another thread's after that long. */
bool lock_take_within(struct lock *lock, uint64_t patience_ns);

static inline void lock_release(struct lock *lock)
{
    lock_note_released(lock->rank);
    pthread_mutex_unlock(&lock->mutex);
}

static inline void lock_take_shared(pthread_rwlock_t *lock, enum lock_rank rank)
{
    lock_check_order(rank);
    pthread_rwlock_rdlock(lock);
    lock_note_taken(rank);
}

static inline void lock_take_exclusive(pthread_rwlock_t *lock, enum lock_rank rank)
{
    lock_check_order(rank);
    pthread_rwlock_wrlock(lock);
    lock_note_taken(rank);
}

static inline void lock_release_rwlock(pthread_rwlock_t *lock, enum lock_rank rank)
{
    lock_note_released(rank);
    pthread_rwlock_unlock(lock);
}

#endif
