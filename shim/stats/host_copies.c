#include "stats/host_copies.h"

#include "common/clock.h"
#include "stats/records/counters.h"

struct stats_host_copy stats_host_copy_begin(enum direction direction)
{
    struct stats_host_copy copy = {activity_of_copy(direction, COPY_PINNED), clock_now_ns(), NULL};
    /* Claiming a slot may allocate, so only a thread that has called CUDA is sampled. */
    if (threads_own_slot && relaxed_load(&threads_own_slot->call) == ACTIVITY_NONE) {
        copy.thread = threads_own_slot;
        threads_enter_call(copy.thread, copy.activity, copy.start_ns, UINT64_MAX);
    }
    return copy;
}

void stats_host_copy_end(const struct stats_host_copy *copy)
{
    counters_copy_time(copy->activity, 0, clock_now_ns() - copy->start_ns, 0);
    if (copy->thread)
        relaxed_store(&copy->thread->call, ACTIVITY_NONE);
}
