/* Records the rarer calls: cuStreamWaitEvent, allocations and frees. Runs on the calling thread,
 * and has no lock of its own. */
#include "stats/stats.h"

#include "common/clock.h"
#include "driver/driver.h"
#include "stats/records/event_pairs.h"
#include "stats/records/trace.h"
#include "stats/sites/charge.h"

/* How long the latest allocation took: the guess at what a free costs, less its wait for the
 * GPU. */
static _Atomic uint64_t last_alloc_ns;

void stats_wait_begin(struct stats_wait *wait, CUstream handle)
{
    struct watched_stream *stream = event_pairs_copy_outstanding() ? streams_find(handle) : NULL;
    if (stream && relaxed_load(&stream->launched))
        wait->pair = event_pairs_open(stream, ACTIVITY_NONE, false);
}

void stats_wait_end(struct stats_wait *wait)
{
    if (wait->pair)
        event_pairs_close(wait->pair, ACTIVITY_NONE, true, (struct copy_timing){0});
}

static void begin(struct stats_span *span, enum activity call, uint64_t own_ns)
{
    span->start_ns = clock_now_ns();
    threads_enter_call(threads_self(), call, span->start_ns, own_ns);
}

/* Returns the call's length. */
static uint64_t end(const struct stats_span *span, enum activity call, uint64_t bytes)
{
    uint64_t elapsed_ns = clock_now_ns() - span->start_ns;
    struct program_thread *self = threads_self();
    relaxed_store(&self->call, ACTIVITY_NONE);
    trace_call(call, span->start_ns, elapsed_ns, bytes, 0);
    charge_at_call_end(self, call);
    return elapsed_ns;
}

void stats_alloc_begin(struct stats_span *span)
{
    begin(span, ACTIVITY_ALLOC, UINT64_MAX);
}

void stats_alloc_end(struct stats_span *span, enum alloc_kind kind, uint64_t key, uint64_t bytes,
                     CUresult result)
{
    uint64_t elapsed_ns = end(span, ACTIVITY_ALLOC, bytes);
    if (result != CUDA_SUCCESS)
        return;
    relaxed_store(&last_alloc_ns, elapsed_ns);
    struct stats_block block = {.key = key, .bytes = bytes, .kind = kind};
    bool outlives_context = kind == ALLOC_VMM || kind == ALLOC_STREAM_ORDERED;
    if (!outlives_context && driver.cuCtxGetCurrent(&block.owner) != CUDA_SUCCESS)
        block.owner = NULL;
    allocations_add(block, elapsed_ns);
}

void stats_free_begin(struct stats_span *span, enum alloc_kind kind, uint64_t key)
{
    span->freed = allocations_take(kind, key);
    begin(span, ACTIVITY_FREE, relaxed_load(&last_alloc_ns));
}

void stats_free_end(struct stats_span *span, CUresult result)
{
    uint64_t elapsed_ns = end(span, ACTIVITY_FREE, span->freed.bytes);
    if (result == CUDA_SUCCESS)
        allocations_freed(span->freed, elapsed_ns);
    else
        allocations_put_back(span->freed);
}
