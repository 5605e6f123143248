#include "copy/pools/reclaim.h"

#include "common/clock.h"
#include "common/exit.h"
#include "common/options.h"
#include "common/thread.h"
#include "copy/hazards/captures.h"
#include "copy/hazards/flags.h"
#include "copy/pools/alloc_cache.h"
#include "copy/pools/context.h"
#include "driver/driver.h"
#include "driver/own_calls.h"

/* The wait is bounded, since a block of the device pool may be queued behind a kernel that waits
 * for the very thread that needs the memory. */
#define RECLAIM_PATIENCE_NS (30 * NS_PER_S)

/* Threads that are opening a side stream, and threads that are ending a context. They exclude each
 * other, or a thread that only calls cuMemGetInfo could recreate a context's state just dropped. */
static atomic_uint openers, ending_contexts;

static bool may_give_back(void)
{
    return flags_may_stage() && !captures_any();
}

size_t reclaim_idle(void)
{
    if (!may_give_back())
        return 0;
    context_visit_device_pools(device_pool_give_back, CURRENT_DEVICE);
    return alloc_cache_flush_if_idle();
}

void reclaim_headroom(void)
{
    if (may_give_back() && context_visit_device_pools(device_pool_is_crowding, CURRENT_DEVICE))
        context_visit_device_pools(device_pool_give_back, CURRENT_DEVICE);
}

bool reclaim_all(void)
{
    if (!may_give_back())
        return false;
    device_pool_forbid();
    alloc_cache_flush();
    uint64_t deadline = clock_now_ns() + RECLAIM_PATIENCE_NS;
    while (context_visit_device_pools(device_pool_give_back, ALL_DEVICES) &&
           clock_now_ns() < deadline && may_give_back())
        thread_nap();
    return true;
}

void reclaim_all_end(void)
{
    device_pool_permit();
}

static bool may_overlap(void)
{
    return may_give_back() && options_get()->pool_size >= PINNED_POOL_MIN_SIZE &&
           options_get()->device_pool_size > 0 && !flags_has_green_contexts();
}

static void open_side_stream(void)
{
    CUcontext handle = NULL;
    if (driver.cuCtxGetCurrent(&handle) != CUDA_SUCCESS)
        return;
    struct context *context = context_find(handle);
    bool is_known = context != NULL;
    if (context)
        context_put(context);
    /* Setting up would fail for good on a full device, or in a context that is not alive. */
    context = is_known || device_pool_has_headroom() ? context_get(handle) : NULL;
    if (!context)
        return;
    if (!context->has_failed && !context->is_coherent && context->has_memory_pools)
        device_pool_open_side_stream(&context->device_pool);
    context_put(context);
}

void reclaim_before_memory_query(void)
{
    struct own_calls own_calls;
    device_pool_allow_new_side_streams(true);
    if (!may_overlap() || !own_calls_begin(&own_calls, NULL))
        return;
    openers++;
    if (ending_contexts == 0)
        open_side_stream();
    openers--;
    own_calls_end(&own_calls);
}

void reclaim_note_failed_allocation(void)
{
    device_pool_allow_new_side_streams(false);
}

void reclaim_context_ending(void)
{
    ending_contexts++;
    while (openers > 0 && !exit_has_begun())
        thread_nap();
}

void reclaim_context_ended(void)
{
    ending_contexts--;
}
