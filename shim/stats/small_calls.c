/* Counts and times tiny copies and synchronisations, which programs make by the thousand. After the
 * program has slept every cache line costs a miss, so they count in the calling thread's own slot.
 * Runs on the program's threads; takes no lock unless a call site is due. */
#include "stats/stats.h"

#include "common/clock.h"
#include "common/numbers.h"
#include "stats/records/devices.h"
#include "stats/records/trace.h"
#include "stats/sites/charge.h"

#define TINY_COPY_BYTES (64 * KIB)
#define TINY_COPY_NS (15 * NS_PER_US)
/* A tiny copy that takes this long may have waited for another thread's kernels. */
#define SLOW_TINY_COPY_NS (200 * NS_PER_US)

bool stats_tiny_copy_begin(enum direction direction, uint64_t bytes)
{
    struct program_thread *self = threads_self();
    if (bytes > TINY_COPY_BYTES || !self->counts_alone)
        return false;
    threads_enter_call(self, activity_of_copy(direction, COPY_SMALL), clock_now_ns(), TINY_COPY_NS);
    return true;
}

static bool waited_for_kernels(struct program_thread *self, uint64_t start_ns, uint64_t call_ns)
{
    return call_ns > 2 * TINY_COPY_NS &&
           (relaxed_load(&self->launches) != self->launches_waited_for ||
            (call_ns > SLOW_TINY_COPY_NS && devices_computed_since(start_ns)));
}

void stats_tiny_copy_end(enum direction direction, uint64_t bytes, bool is_async, CUresult result)
{
    struct program_thread *self = threads_own_slot;
    uint64_t start_ns = relaxed_load(&self->call_start_ns);
    uint64_t call_ns = clock_now_ns() - start_ns;
    relaxed_store(&self->call, ACTIVITY_NONE);
    if (result == CUDA_SUCCESS) {
        struct tiny_copies *tiny = &self->tiny[direction];
        bool waited = waited_for_kernels(self, start_ns, call_ns);
        relaxed_bump(&tiny->count, 1);
        relaxed_bump(&tiny->bytes, bytes);
        relaxed_bump(&tiny->transfer_ns, waited ? TINY_COPY_NS : call_ns);
        relaxed_bump(&tiny->queue_wait_ns, waited ? call_ns - TINY_COPY_NS : 0);
        if (!is_async)
            self->launches_waited_for = relaxed_load(&self->launches);
    }
    charge_at_call_end(self, activity_of_copy(direction, COPY_SMALL));
}

uint64_t stats_sync_begin(void)
{
    struct program_thread *self = threads_self();
    uint64_t start_ns = clock_now_ns();
    threads_enter_call(self, ACTIVITY_SYNC, start_ns, 0);
    return start_ns;
}

void stats_sync_end(uint64_t start_ns)
{
    struct program_thread *self = threads_self();
    uint64_t blocked_ns = clock_now_ns() - start_ns;
    relaxed_store(&self->call, ACTIVITY_NONE);
    if (self->counts_alone) {
        relaxed_bump(&self->syncs, 1);
        relaxed_bump(&self->sync_ns, blocked_ns);
        self->launches_waited_for = relaxed_load(&self->launches);
    } else {
        relaxed_add(&self->syncs, 1);
        relaxed_add(&self->sync_ns, blocked_ns);
        trace_call(ACTIVITY_SYNC, start_ns, blocked_ns, 0, 0);
    }
    charge_at_call_end(self, ACTIVITY_SYNC);
}
