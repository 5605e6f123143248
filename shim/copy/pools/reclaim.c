#include "copy/pools/reclaim.h"

#include "common/clock.h"
#include "common/exit.h"
#include "common/options.h"
#include "common/relaxed.h"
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
/* The driver rounds feedshim's blocks up, so they free more than their size. */
#define ROUNDING_BYTES (64 * MIB)

static atomic_bool program_uses_pools;

/* Threads that keep contexts from ending, and threads that end one. They exclude each other. */
static atomic_uint keepers, ending_contexts;

/* Also during exit: the program's exit handlers may need the memory. */
static bool may_give_back(void)
{
    return options_get()->mode != MODE_OBSERVE && !captures_any();
}

static bool give_back(struct device_pool *pool, size_t unused)
{
    (void)unused;
    return device_pool_give_back(pool);
}

static bool is_crowding(struct device_pool *pool, size_t unused)
{
    (void)unused;
    return pool->held_blocks > 0 && !device_pool_has_headroom();
}

size_t reclaim_idle(void)
{
    if (!may_give_back())
        return 0;
    context_visit_device_pools(give_back, 0, CURRENT_DEVICE);
    return alloc_cache_flush_if_idle();
}

void reclaim_headroom(void)
{
    if (may_give_back() && !exit_has_begun() &&
        context_visit_device_pools(is_crowding, 0, CURRENT_DEVICE))
        context_visit_device_pools(give_back, 0, CURRENT_DEVICE);
}

void reclaim_note_memory_pool_use(void)
{
    if (!relaxed_load(&program_uses_pools))
        program_uses_pools = true;
}

/* Whether `bytes` might fit on the current device if feedshim held nothing. The driver can also
 * take back what the program's own memory pools keep, which only the device's size bounds. */
static bool might_fit(struct device_pool *unused, size_t bytes)
{
    (void)unused;
    size_t held = device_pool_most_held() + alloc_cache_most_held() + ROUNDING_BYTES;
    size_t available = 0;
    size_t total = 0;
    if (driver.cuMemGetInfo_v2(&available, &total) != CUDA_SUCCESS)
        return true;
    return bytes <= (program_uses_pools ? total : min_u64(total, available + held));
}

/* The allocation may be for another device than the current one. */
static bool is_worth_waiting(size_t bytes)
{
    return (options_get()->alloc_cache > 0 && might_fit(NULL, bytes)) ||
           context_visit_device_pools(might_fit, bytes, ALL_DEVICES);
}

bool reclaim_for(size_t bytes)
{
    if (!may_give_back())
        return false;
    device_pool_forbid();
    uint64_t deadline = 0;
    if (is_worth_waiting(bytes)) {
        alloc_cache_flush();
        deadline = clock_now_ns() + RECLAIM_PATIENCE_NS;
    }
    while (context_visit_device_pools(give_back, 0, ALL_DEVICES) && clock_now_ns() < deadline &&
           may_give_back())
        thread_nap();
    return true;
}

bool reclaim_all(void)
{
    return reclaim_for(0);
}

void reclaim_all_end(void)
{
    device_pool_permit();
}

bool reclaim_may_overlap(void)
{
    return flags_may_stage() && !captures_any() &&
           options_get()->pool_size >= PINNED_POOL_MIN_SIZE &&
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
    if (!reclaim_may_overlap() || !own_calls_begin(&own_calls, NULL))
        return;
    if (reclaim_keep_contexts()) {
        open_side_stream();
        reclaim_release_contexts();
    }
    own_calls_end(&own_calls);
}

void reclaim_note_failed_allocation(void)
{
    device_pool_allow_new_side_streams(false);
}

bool reclaim_keep_contexts(void)
{
    keepers++;
    if (ending_contexts == 0)
        return true;
    keepers--;
    return false;
}

void reclaim_release_contexts(void)
{
    keepers--;
}

void reclaim_context_ending(void)
{
    ending_contexts++;
    while (keepers > 0 && !exit_has_begun())
        thread_nap();
}

void reclaim_context_ended(void)
{
    ending_contexts--;
}
