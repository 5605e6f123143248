#include "stats/host_copies.h"

#include "common/clock.h"
#include "stats/records/counters.h"

/* A signal handler may jump out of a memcpy, which then never ends. So the sampler believes in one
 * only until the thread launches or ends, and for as long as 250 MB/s would take. A slower one is
 * waiting for storage or for a CPU. */
#define SLOWEST_NS_A_BYTE 4

struct stats_host_copy stats_host_copy_begin(enum direction direction, size_t bytes)
{
    /* Claiming a slot may allocate, so only a thread that has called CUDA is sampled. */
    struct stats_host_copy copy = {activity_of_copy(direction, COPY_PINNED), clock_now_ns(),
                                   threads_own_slot};
    if (copy.thread) {
        relaxed_store(&copy.thread->memcpy_activity, copy.activity);
        relaxed_store(&copy.thread->memcpy_start_ns, copy.start_ns);
        relaxed_store(&copy.thread->memcpy_deadline_ns, copy.start_ns + bytes * SLOWEST_NS_A_BYTE);
        atomic_store(&copy.thread->is_in_memcpy, true);
    }
    return copy;
}

void stats_host_copy_end(const struct stats_host_copy *copy)
{
    counters_copy_time(copy->activity, 0, clock_now_ns() - copy->start_ns, 0);
    if (copy->thread)
        relaxed_store(&copy->thread->is_in_memcpy, false);
}
