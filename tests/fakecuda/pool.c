/* Stream-ordered allocation. A pool keeps what is freed until it is trimmed, or until a
 * synchronisation finds it above its threshold. */
#include <string.h>

#include "memory.h"
#include "stream.h"

enum {
    ATTRIBUTE_USED_BYTES = 7
};

struct CUmemPoolHandle_st {
    struct handle handle;
    CUdevice device;
    enum region_kind kind; /* of its allocations */
    bool destroyed;        /* and waiting for its last allocation to be freed */
    uint64_t used, reserved, threshold;
};

struct region_reference {
    CUdeviceptr address;
    uint64_t id;
};

static struct handles pools = {.object_size = sizeof(struct CUmemPoolHandle_st),
                               .stale_message = "a destroyed memory pool is used"};

static CUresult check(CUmemoryPool pool)
{
    if (handle_check(&pools, pool))
        return ERROR_INVALID_VALUE;
    if (pool->destroyed)
        misuse(pools.stale_message);
    return CUDA_SUCCESS;
}

static bool is_default(CUmemoryPool pool)
{
    return pool == devices[pool->device].default_pool;
}

static void trim(CUmemoryPool pool, uint64_t keep)
{
    if (keep >= pool->reserved)
        return;
    uint64_t kept = round_up(keep > pool->used ? keep : pool->used, GRANULARITY);
    devices[pool->device].used_bytes -= pool->reserved - kept;
    pool->reserved = kept;
}

size_t pools_count_created(void)
{
    size_t count = 0;
    FOR_EACH_HANDLE (CUmemoryPool, pool, &pools)
        count += !is_default(pool);
    return count;
}

void pools_release_excess(void)
{
    FOR_EACH_HANDLE (CUmemoryPool, pool, &pools)
        trim(pool, pool->threshold);
}

void pool_take_back(CUmemoryPool pool, size_t bytes)
{
    pool->used -= bytes;
    if (pool->destroyed && pool->used == 0) {
        trim(pool, 0);
        handle_destroy(pool);
    }
}

CUresult pool_create(CUmemoryPool *pool, const CUmemPoolProps *properties)
{
    bool is_host = location_is_host(&properties->location);
    bool is_managed = properties->allocType == CU_MEM_ALLOCATION_TYPE_MANAGED;
    if ((properties->allocType != CU_MEM_ALLOCATION_TYPE_PINNED && !is_managed) ||
        (properties->location.type != CU_MEM_LOCATION_TYPE_DEVICE && !is_host) ||
        device_check(properties->location.id))
        return ERROR_INVALID_VALUE;
    CUresult result = capture_check_unsafe_call();
    if (result)
        return result;
    *pool = handle_create(&pools);
    (*pool)->device = properties->location.id;
    (*pool)->kind = is_host ? REGION_PINNED : REGION_POOLED;
    if (is_managed)
        (*pool)->kind = REGION_MANAGED;
    return CUDA_SUCCESS;
}

CUresult pool_at(CUmemoryPool *pool, const CUmemLocation *location, unsigned type)
{
    if (type == CU_MEM_ALLOCATION_TYPE_PINNED && !location_is_host(location))
        return pool_default(pool, location->id);
    return pool_create(pool, &(CUmemPoolProps){.allocType = type, .location = *location});
}

CUresult pool_destroy(CUmemoryPool pool)
{
    if (check(pool) || is_default(pool))
        return ERROR_INVALID_VALUE;
    pool->destroyed = true;
    pool_take_back(pool, 0);
    return CUDA_SUCCESS;
}

CUresult pool_default(CUmemoryPool *pool, CUdevice device)
{
    if (device_check(device))
        return ERROR_INVALID_DEVICE;
    if (!devices[device].default_pool) {
        devices[device].default_pool = handle_create(&pools);
        devices[device].default_pool->device = device;
        devices[device].default_pool->kind = REGION_POOLED;
    }
    *pool = devices[device].default_pool;
    return CUDA_SUCCESS;
}

CUresult pool_trim(CUmemoryPool pool, size_t keep)
{
    CUresult result = check(pool) ? ERROR_INVALID_VALUE : capture_check_unsafe_call();
    if (!result)
        trim(pool, keep);
    return result;
}

CUresult pool_set_attribute(CUmemoryPool pool, unsigned attribute, const void *value)
{
    CUresult result = check(pool);
    if (!result && attribute == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD)
        memcpy(&pool->threshold, value, sizeof(pool->threshold));
    return result;
}

CUresult pool_get_attribute(CUmemoryPool pool, unsigned attribute, void *value)
{
    if (check(pool))
        return ERROR_INVALID_VALUE;
    if (attribute == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD)
        *(uint64_t *)value = pool->threshold;
    else if (attribute == CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT)
        *(uint64_t *)value = pool->reserved;
    else if (attribute == ATTRIBUTE_USED_BYTES)
        *(uint64_t *)value = pool->used;
    else
        return ERROR_NOT_SUPPORTED;
    return CUDA_SUCCESS;
}

/* The stream has reached the allocation, or else the free. */
static bool reach_region(struct operation *operation, uint64_t now)
{
    (void)now;
    const struct region_reference *reference = operation->work.data;
    struct region *region = region_find(reference->address);
    if (!region || region->id != reference->id)
        return true;
    if (region->inaccessible)
        region->inaccessible = false;
    else
        region_destroy(region);
    return true;
}

static void enqueue_for(const struct region *region, CUstream resolved)
{
    struct region_reference reference = {region->start, region->id};
    const struct work work = {
        .step = reach_region, .despite_fault = true, .size = sizeof(reference), .data = &reference};
    stream_enqueue(resolved, &work, NULL);
}

/* Allocation nodes in graphs are not modelled. */
static CUresult resolve_uncaptured(CUstream *stream)
{
    CUresult result = stream_resolve_for_work(stream);
    if (result)
        return result;
    return (*stream)->capture ? ERROR_NOT_SUPPORTED : capture_check_unsafe_call();
}

static bool reserve(CUmemoryPool pool, size_t bytes)
{
    if (bytes > settings.memory)
        return false;
    uint64_t needed = round_up(pool->used + bytes, GRANULARITY);
    if (needed <= pool->reserved)
        return true;
    if (!device_charge(pool->device, needed - pool->reserved))
        return false;
    pool->reserved = needed;
    return true;
}

CUresult pool_allocate(CUdeviceptr *address, size_t bytes, CUmemoryPool pool, CUstream stream)
{
    CUresult result = resolve_uncaptured(&stream);
    if (!result)
        result = pool ? check(pool) : pool_default(&pool, stream->context->device);
    if (result)
        return result;
    *address = 0;
    if (bytes == 0)
        return CUDA_SUCCESS;
    if (pool->kind != REGION_POOLED) /* usable at once, and kept until the context ends */
        return memory_allocate(address, bytes, pool->kind);
    struct region *region =
        reserve(pool, bytes) ? region_allocate(REGION_POOLED, bytes, NULL) : NULL;
    if (!region)
        return ERROR_OUT_OF_MEMORY;
    pool->used += bytes;
    region->pool = pool;
    region->device = pool->device;
    region->inaccessible = true;
    enqueue_for(region, stream);
    *address = region->start;
    return CUDA_SUCCESS;
}

CUresult pool_free(CUdeviceptr address, CUstream stream)
{
    CUresult result = resolve_uncaptured(&stream);
    if (result || !address)
        return result;
    struct region *region = region_find(address);
    if (!region || region->start != address || region->freeing ||
        (region->kind != REGION_POOLED && region->kind != REGION_DEVICE))
        return ERROR_INVALID_VALUE;
    region->freeing = true;
    enqueue_for(region, stream);
    return CUDA_SUCCESS;
}
