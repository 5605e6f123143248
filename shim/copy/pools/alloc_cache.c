#include "copy/pools/alloc_cache.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "common/clock.h"
#include "common/lock.h"
#include "common/numbers.h"
#include "common/options.h"
#include "common/thread.h"
#include "copy/hazards/captures.h"
#include "copy/hazards/flags.h"
#include "driver/driver.h"
#include "driver/own_calls.h"
#include "stats/stats.h"

#define BUCKET_BITS 10
#define MAX_CACHED_BLOCKS 1024
/* The driver rounds a block up by less than this. */
#define DRIVER_GRANULE (2 * MIB)
#define IDLE_PATIENCE_NS (5 * NS_PER_MS)

struct entry {
    struct entry *next;
    CUdeviceptr address;
    size_t bytes;
    CUcontext context;
    CUdevice device;
};

static struct lock lock = LOCK_INITIALIZER(LOCK_ALLOC_CACHE);
/* The program's blocks that may be cached once it frees them, by address. */
static struct entry *live[1 << BUCKET_BITS];
static struct entry *cached; /* newest first */
static size_t cached_count;
static size_t cached_bytes;
static atomic_bool is_disabled;
/* LOCK_ALLOC_CACHE_FREES: read-locked from taking blocks out of the cache until the driver has
 * freed them. A thread that needs the memory, or is ending their context, write-locks it to wait
 * for that. */
static pthread_rwlock_t freeing = PTHREAD_RWLOCK_INITIALIZER;

static bool is_configured(void)
{
    return options_get()->alloc_cache > 0 && options_get()->mode != MODE_OBSERVE;
}

/* During exit nothing enters or leaves the cache, but it can still be flushed. */
static bool is_in_use(void)
{
    return is_configured() && flags_may_stage() && !is_disabled;
}

static struct entry **bucket_of(CUdeviceptr address)
{
    return &live[address * UINT64_C(0x9e3779b97f4a7c15) >> (64 - BUCKET_BITS)];
}

static void push(struct entry **list, struct entry *entry)
{
    entry->next = *list;
    *list = entry;
}

static struct entry *pop(struct entry **link)
{
    struct entry *entry = *link;
    *link = entry->next;
    return entry;
}

static struct entry *pop_cached(struct entry **link)
{
    struct entry *entry = pop(link);
    INVARIANT(lock_is_held(LOCK_ALLOC_CACHE) && cached_count > 0 && cached_bytes >= entry->bytes);
    cached_count--;
    cached_bytes -= entry->bytes;
    stats_own_memory(OWN_ALLOC_CACHE, -(int64_t)entry->bytes);
    return entry;
}

static struct entry *pop_live(CUdeviceptr address)
{
    lock_take(&lock);
    struct entry **link = bucket_of(address);
    while (*link && (*link)->address != address)
        link = &(*link)->next;
    struct entry *entry = *link ? pop(link) : NULL;
    lock_release(&lock);
    return entry;
}

/* Which cached blocks to evict: those that match any member. */
struct eviction {
    bool all;
    CUcontext overflow_of; /* this context's oldest, until the limits hold */
    CUcontext context;
    CUdeviceptr address;
};

static bool overflows(void)
{
    return cached_count > MAX_CACHED_BLOCKS || cached_bytes > options_get()->alloc_cache;
}

static struct entry **oldest_of(CUcontext context)
{
    struct entry **oldest = NULL;
    for (struct entry **link = &cached; *link; link = &(*link)->next)
        if ((*link)->context == context)
            oldest = link;
    return oldest;
}

/* Each cuMemFree waits for the kernels of the block's context. */
static void evict(struct eviction which, bool may_call_driver)
{
    struct entry *evicted = NULL;
    lock_take_shared(&freeing, LOCK_ALLOC_CACHE_FREES);
    lock_take(&lock);
    for (struct entry **link = &cached; *link;) {
        struct entry *entry = *link;
        if (which.all || entry->context == which.context ||
            which.address - entry->address < entry->bytes)
            push(&evicted, pop_cached(link));
        else
            link = &entry->next;
    }
    for (struct entry **link; overflows() && (link = oldest_of(which.overflow_of));)
        push(&evicted, pop_cached(link));
    lock_release(&lock);

    while (evicted) {
        struct entry *entry = pop(&evicted);
        struct own_calls own_calls;
        bool is_current = may_call_driver && own_calls_begin(&own_calls, entry->context);
        if (may_call_driver)
            driver.cuMemFree_v2(entry->address);
        if (is_current)
            own_calls_end(&own_calls);
        free(entry);
    }
    lock_release_rwlock(&freeing, LOCK_ALLOC_CACHE_FREES);
}

static void await_evictions(void)
{
    lock_take_exclusive(&freeing, LOCK_ALLOC_CACHE_FREES);
    lock_release_rwlock(&freeing, LOCK_ALLOC_CACHE_FREES);
}

/* After a kernel fault an allocation fails, and so must one from the cache. */
static bool context_is_healthy(CUcontext context)
{
    if (!captures_hold_off(context))
        return false;
    CUresult result = driver.cuStreamQuery(CU_STREAM_LEGACY);
    captures_allow(context);
    return result == CUDA_SUCCESS || result == CUDA_ERROR_NOT_READY;
}

bool alloc_cache_take(CUdeviceptr *address, size_t bytes)
{
    CUcontext context = NULL;
    if (!is_in_use() || driver.cuCtxGetCurrent(&context) != CUDA_SUCCESS || !context ||
        !context_is_healthy(context))
        return false;
    lock_take(&lock);
    struct entry **link = &cached;
    while (*link && ((*link)->bytes != bytes || (*link)->context != context))
        link = &(*link)->next;
    bool found = *link != NULL;
    if (found) {
        *address = (*link)->address;
        push(bucket_of(*address), pop_cached(link));
    }
    lock_release(&lock);
    if (found)
        stats_engine_event(ENGINE_ALLOC_CACHE_HIT, bytes);
    return found;
}

void alloc_cache_allocated(CUdeviceptr address, size_t bytes)
{
    CUcontext context = NULL;
    CUdevice device = 0;
    if (!is_in_use() || bytes > options_get()->alloc_cache ||
        driver.cuCtxGetCurrent(&context) != CUDA_SUCCESS ||
        driver.cuCtxGetDevice(&device) != CUDA_SUCCESS)
        return;
    struct entry *entry = malloc(sizeof *entry);
    if (!entry)
        return;
    *entry =
        (struct entry){.address = address, .bytes = bytes, .context = context, .device = device};
    lock_take(&lock);
    push(bucket_of(address), entry);
    lock_release(&lock);
}

static bool wait_for_device(CUcontext owner)
{
    CUcontext context = NULL;
    if (driver.cuCtxGetCurrent(&context) != CUDA_SUCCESS || context != owner ||
        !captures_hold_off(context))
        return false;
    CUresult result = driver.cuCtxSynchronize();
    captures_allow(context);
    return result == CUDA_SUCCESS;
}

bool alloc_cache_keep(CUdeviceptr address)
{
    if (options_get()->alloc_cache == 0)
        return false;
    struct entry *entry = pop_live(address);
    if (!entry) {
        evict((struct eviction){.address = address}, true);
        return false;
    }
    if (!is_in_use() || !wait_for_device(entry->context)) {
        free(entry);
        return false;
    }
    lock_take(&lock);
    push(&cached, entry);
    cached_count++;
    cached_bytes += entry->bytes;
    stats_own_memory(OWN_ALLOC_CACHE, (int64_t)entry->bytes);
    CUcontext context = entry->context;
    bool is_over = overflows();
    lock_release(&lock);
    if (is_over)
        evict((struct eviction){.overflow_of = context}, true);
    return true;
}

void alloc_cache_exclude(CUdeviceptr address)
{
    if (!is_configured() || !flags_may_stage())
        return;
    CUdeviceptr base = address;
    size_t bytes = 0;
    /* An export may name any address inside the block. */
    if (driver.cuMemGetAddressRange_v2(&base, &bytes, address) != CUDA_SUCCESS)
        base = address;
    free(pop_live(base));
    evict((struct eviction){.address = address}, true);
}

size_t alloc_cache_most_held(void)
{
    return is_configured() ? options_get()->alloc_cache + MAX_CACHED_BLOCKS * DRIVER_GRANULE : 0;
}

void alloc_cache_flush(void)
{
    if (!is_configured())
        return;
    evict((struct eviction){.all = true}, true);
    await_evictions();
}

static bool context_is_idle(CUcontext context)
{
    CUevent event = NULL;
    if (!captures_hold_off(context))
        return false;
    bool is_idle = driver.cuEventCreate(&event, CU_EVENT_DISABLE_TIMING) == CUDA_SUCCESS &&
                   driver.cuCtxRecordEvent(context, event) == CUDA_SUCCESS;
    /* Even with nothing before it, the event takes a moment. */
    uint64_t deadline = clock_now_ns() + IDLE_PATIENCE_NS;
    while (is_idle && driver.cuEventQuery(event) != CUDA_SUCCESS) {
        is_idle = clock_now_ns() < deadline;
        thread_nap();
    }
    if (event)
        driver.cuEventDestroy_v2(event);
    captures_allow(context);
    return is_idle;
}

static size_t bytes_cached_on(CUdevice device)
{
    size_t bytes = 0;
    lock_take(&lock);
    for (const struct entry *entry = cached; entry; entry = entry->next)
        bytes += entry->device == device ? entry->bytes : 0;
    lock_release(&lock);
    return bytes;
}

size_t alloc_cache_flush_if_idle(void)
{
    CUcontext context = NULL;
    CUdevice device = 0;
    if (!is_configured() || driver.cuCtxGetDevice(&device) != CUDA_SUCCESS ||
        bytes_cached_on(device) == 0)
        return 0;
    if (driver.cuCtxGetCurrent(&context) == CUDA_SUCCESS && context_is_idle(context))
        evict((struct eviction){.context = context}, true);
    return bytes_cached_on(device);
}

void alloc_cache_disable(void)
{
    is_disabled = true;
    alloc_cache_flush_if_idle();
}

void alloc_cache_drop_context(CUcontext context, bool may_call_driver)
{
    if (!is_configured())
        return;
    evict((struct eviction){.context = context}, may_call_driver);
    await_evictions();
    lock_take(&lock);
    for (size_t i = 0; i < sizeof live / sizeof live[0]; i++) {
        for (struct entry **link = &live[i]; *link;) {
            if ((*link)->context == context)
                free(pop(link));
            else
                link = &(*link)->next;
        }
    }
    lock_release(&lock);
}
