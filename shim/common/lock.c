#include "common/lock.h"

#include "common/clock.h"
#include "common/thread.h"

bool lock_take_within(struct lock *lock, uint64_t patience_ns)
{
    uint64_t limit_ns = clock_read_ns(CLOCK_REALTIME) + patience_ns;
    struct timespec limit = {(time_t)(limit_ns / NS_PER_S), (long)(limit_ns % NS_PER_S)};
    lock_check_order(lock->rank);
    bool is_taken = pthread_mutex_timedlock(&lock->mutex, &limit) == 0;
    if (is_taken)
        lock_note_taken(lock->rank);
    return is_taken;
}

#ifdef FEEDSHIM_CHECKED

static THREAD_LOCAL unsigned char held[LOCK_RANK_COUNT];

bool lock_is_held(enum lock_rank rank)
{
    return held[rank] != 0;
}

void lock_check_order(enum lock_rank rank)
{
    for (enum lock_rank inner = rank; inner < LOCK_RANK_COUNT; inner++)
        INVARIANT(!lock_is_held(inner));
}

void lock_note_taken(enum lock_rank rank)
{
    held[rank]++;
}

void lock_note_released(enum lock_rank rank)
{
    INVARIANT(lock_is_held(rank));
    held[rank]--;
}

#endif
