#include "copy/pools/context.h"

#include <stdlib.h>

#include "common/lock.h"
#include "driver/driver.h"
#include "driver/own_calls.h"

#define MAX_VISITS 128

static struct lock lock = LOCK_INITIALIZER(LOCK_CONTEXTS);
static struct context *contexts;
/* LOCK_CONTEXT_VISITS: read-locked for a visit, and write-locked to take a context off the list. */
static pthread_rwlock_t visiting = PTHREAD_RWLOCK_INITIALIZER;

static CUresult read_attributes(struct context *context)
{
    int unified = 0;
    int integrated = 0;
    int pageable = 0;
    int host_tables = 0;
    int pools = 0;
    const struct {
        unsigned attribute;
        int *value;
    } wanted[] = {
        {CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING, &unified},
        {CU_DEVICE_ATTRIBUTE_INTEGRATED, &integrated},
        {CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS, &pageable},
        {CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES, &host_tables},
    };
    CUresult result = driver.cuCtxGetDevice(&context->device);
    for (size_t i = 0; i < sizeof wanted / sizeof *wanted && result == CUDA_SUCCESS; i++)
        result = driver.cuDeviceGetAttribute(wanted[i].value, wanted[i].attribute, context->device);
    if (result != CUDA_SUCCESS)
        return result;
    /* Older drivers do not know this one. */
    driver.cuDeviceGetAttribute(&pools, CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED,
                                context->device);
    context->is_coherent = integrated || host_tables;
    context->kernels_reach_host = pageable;
    context->has_memory_pools = pools;
    return unified ? CUDA_SUCCESS : CUDA_ERROR_NOT_SUPPORTED;
}

static void set_up(struct context *context)
{
    CUresult result = read_attributes(context);
    if (result == CUDA_SUCCESS && !context->is_coherent) {
        context->pool = pinned_pool_of(context->device);
        result = context->pool ? driver.cuEventCreate(&context->marker, CU_EVENT_DISABLE_TIMING)
                               : CUDA_ERROR_OUT_OF_MEMORY;
        for (size_t i = 0; i < CONTEXT_DMA_EVENTS && result == CUDA_SUCCESS; i++)
            result = driver.cuEventCreate(&context->dma_events[i], CU_EVENT_DISABLE_TIMING);
    }
    context->has_failed = result != CUDA_SUCCESS;
    if (context->has_failed)
        own_calls_warn_failure("set itself up in a CUDA context", result);
}

static void destroy_events(struct context *context)
{
    if (context->marker)
        driver.cuEventDestroy_v2(context->marker);
    for (size_t i = 0; i < CONTEXT_DMA_EVENTS && context->dma_events[i]; i++)
        driver.cuEventDestroy_v2(context->dma_events[i]);
}

/* The entry for a handle, with a reference. Without one, `spare` (unless NULL) becomes it. */
static struct context *find(CUcontext handle, struct context *spare)
{
    lock_take(&lock);
    struct context *context = contexts;
    while (context && context->handle != handle)
        context = context->next;
    if (!context && spare) {
        spare->next = contexts;
        context = contexts = spare;
    }
    if (context)
        context->references++;
    lock_release(&lock);
    return context;
}

static struct context *create(CUcontext handle, unsigned long long id)
{
    struct context *spare = calloc(1, sizeof *spare);
    if (!spare)
        return NULL;
    spare->references = 1; /* the list's */
    spare->handle = handle;
    spare->id = id;
    spare->device_pool.lock = (struct lock)LOCK_INITIALIZER(LOCK_DEVICE_POOL);
    set_up(spare);
    struct context *context = find(handle, spare);
    if (context != spare) {
        destroy_events(spare);
        free(spare);
    }
    return context;
}

struct context *context_get(CUcontext handle)
{
    unsigned long long id = 0;
    CUresult result = driver.cuCtxGetId(handle, &id);
    if (result != CUDA_SUCCESS && result != CUDA_ERROR_NOT_SUPPORTED)
        return NULL;
    struct context *context = find(handle, NULL);
    if (context && id && context->id && context->id != id) {
        /* It ended where the hooks could not see, and the handle is another context's now. */
        context_put(context);
        context_drop(handle, false);
        context = NULL;
    }
    return context ? context : create(handle, id);
}

struct context *context_find(CUcontext handle)
{
    return find(handle, NULL);
}

void context_put(struct context *context)
{
    lock_take(&lock);
    INVARIANT(context->references > 0);
    bool is_last = --context->references == 0;
    lock_release(&lock);
    if (is_last)
        free(context);
}

bool context_visit_device_pools(context_visitor *visit, size_t argument, enum reach reach)
{
    struct context *holding[MAX_VISITS];
    size_t count = 0;
    lock_take_shared(&visiting, LOCK_CONTEXT_VISITS);
    lock_take(&lock);
    for (struct context *context = contexts; context && count < MAX_VISITS; context = context->next)
        if (context->device_pool.held_blocks > 0 && !context->is_abandoned)
            holding[count++] = context;
    lock_release(&lock);

    CUdevice device = -1;
    if (count > 0 && reach == CURRENT_DEVICE && driver.cuCtxGetDevice(&device) != CUDA_SUCCESS)
        reach = ALL_DEVICES;
    bool any = false;
    for (size_t i = 0; i < count; i++) {
        struct own_calls own_calls;
        if ((reach == ALL_DEVICES || holding[i]->device == device) &&
            own_calls_begin(&own_calls, holding[i]->handle)) {
            any |= visit(&holding[i]->device_pool, argument);
            own_calls_end(&own_calls);
        }
    }
    lock_release_rwlock(&visiting, LOCK_CONTEXT_VISITS);
    return any;
}

static struct context *unlink_context(CUcontext handle)
{
    lock_take_exclusive(&visiting, LOCK_CONTEXT_VISITS);
    lock_take(&lock);
    struct context **link = &contexts;
    // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): the list holds a reference to each entry
    while (*link && (*link)->handle != handle)
        link = &(*link)->next;
    struct context *context = *link;
    if (context)
        *link = context->next;
    lock_release(&lock);
    lock_release_rwlock(&visiting, LOCK_CONTEXT_VISITS);
    return context;
}

void context_abandon(CUcontext handle)
{
    lock_take_exclusive(&visiting, LOCK_CONTEXT_VISITS);
    lock_take(&lock);
    for (struct context *context = contexts; context; context = context->next)
        context->is_abandoned |= context->handle == handle;
    lock_release(&lock);
    lock_release_rwlock(&visiting, LOCK_CONTEXT_VISITS);
}

static void clean_up(struct context *context, bool holds_pool, bool may_call_driver)
{
    struct own_calls own_calls;
    bool is_current = may_call_driver && own_calls_begin(&own_calls, context->handle);
    if (may_call_driver && !is_current) /* retry: it is the last chance to free anything */
        is_current = own_calls_begin(&own_calls, context->handle);
    if (holds_pool && may_call_driver && !is_current) {
        /* Still pinned, and no way to undo it: the memory has to stay mapped, and unused. */
        context->pool->is_broken = true;
        own_calls_warn_failure("release its bounce pool", CUDA_SUCCESS);
    } else if (holds_pool) {
        pinned_pool_drop_context(context->pool, context->handle, is_current);
    }
    device_pool_drop(&context->device_pool, is_current);
    if (is_current) {
        destroy_events(context);
        own_calls_end(&own_calls);
    }
}

void context_drop(CUcontext handle, bool may_call_driver)
{
    struct context *context = unlink_context(handle);
    if (!context)
        return;
    context->has_failed = true;
    if (!context->has_used_pool) {
        clean_up(context, false, may_call_driver);
    } else if (pinned_pool_wait_to_hold(context->pool)) {
        clean_up(context, true, may_call_driver);
        pinned_pool_release(context->pool);
    }
    context_put(context);
}
