#include "copy/pools/device_pool.h"

#include "common/clock.h"
#include "common/options.h"
#include "driver/driver.h"
#include "driver/own_calls.h"
#include "stats/stats.h"

/* The unit in which the driver's pools grow. */
#define BLOCK_SIZE (32 * MIB)
#define AUTO_CAP (512 * MIB)
#define AUTO_CAP_SHARE 32 /* of a small card */
#define HEADROOM_SHARE 32 /* of the card: with less free, nothing is taken or kept */
/* The driver takes device memory for this many streams at a time. */
#define STREAMS_PER_LOT 4
#define ATTEMPTS 3
#define RETRY_NS NS_PER_S

static atomic_uint forbidders;
static atomic_bool allows_new_side_streams = true;

void device_pool_forbid(void)
{
    forbidders++;
}

void device_pool_permit(void)
{
    forbidders--;
}

void device_pool_allow_new_side_streams(bool is_allowed)
{
    allows_new_side_streams = is_allowed;
}

static CUresult open_side_stream(struct device_pool *device_pool)
{
    if (device_pool->side_stream)
        return CUDA_SUCCESS;
    CUstream stream = NULL;
    CUresult result = driver.cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING);
    if (result == CUDA_SUCCESS)
        device_pool->side_stream = stream;
    return result;
}

static CUresult set_up(struct device_pool *device_pool, CUdevice device)
{
    size_t total = 0;
    CUresult result = driver.cuDeviceTotalMem_v2(&total, device);
    if (result != CUDA_SUCCESS)
        return result;
    size_t cap = options_get()->device_pool_size;
    if (cap == OPTION_AUTO)
        cap = min_u64(AUTO_CAP, total / AUTO_CAP_SHARE);
    device_pool->block_size = clamp_u64(cap / DEVICE_POOL_MAX_BLOCKS, BLOCK_SIZE, cap);
    device_pool->max_blocks = min_u64(cap / device_pool->block_size, DEVICE_POOL_MAX_BLOCKS);

    CUmemPoolProps properties = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                                 .location = {CU_MEM_LOCATION_TYPE_DEVICE, device}};
    result = open_side_stream(device_pool);
    if (result == CUDA_SUCCESS)
        result = driver.cuEventCreate(&device_pool->filled, CU_EVENT_DISABLE_TIMING);
    if (result == CUDA_SUCCESS)
        result = driver.cuMemPoolCreate(&device_pool->memory_pool, &properties);
    return result;
}

static bool has_room(size_t bytes)
{
    size_t available = 0;
    size_t total = 0;
    return driver.cuMemGetInfo_v2(&available, &total) == CUDA_SUCCESS &&
           available >= total / HEADROOM_SHARE + bytes;
}

bool device_pool_has_headroom(void)
{
    return has_room(0);
}

/* Else the side stream might take the last place in a lot, and the program's next stream pay. */
static void pay_for_whole_lot(void)
{
    CUstream spares[STREAMS_PER_LOT - 1];
    size_t count = 0;
    while (count < STREAMS_PER_LOT - 1 &&
           driver.cuStreamCreate(&spares[count], CU_STREAM_NON_BLOCKING) == CUDA_SUCCESS)
        count++;
    while (count > 0)
        driver.cuStreamDestroy_v2(spares[--count]);
}

void device_pool_open_side_stream(struct device_pool *device_pool)
{
    pthread_mutex_lock(&device_pool->lock);
    /* After a failure, a claim tries again and warns. */
    if (!device_pool->side_stream && !device_pool->is_broken && has_room(0) &&
        open_side_stream(device_pool) == CUDA_SUCCESS)
        pay_for_whole_lot();
    pthread_mutex_unlock(&device_pool->lock);
}

/* CUDA_ERROR_NOT_READY: the device is too full, which is no failure. */
static CUresult try_allocate(struct device_pool *device_pool, struct block *block)
{
    if (!has_room(device_pool->block_size))
        return CUDA_ERROR_NOT_READY;
    CUresult result = CUDA_SUCCESS;
    if (!block->drained)
        result = driver.cuEventCreate(&block->drained, CU_EVENT_DISABLE_TIMING);
    if (result == CUDA_SUCCESS)
        result = driver.cuMemAllocFromPoolAsync(&block->address, device_pool->block_size,
                                                device_pool->memory_pool, device_pool->side_stream);
    return result;
}

static bool allocate(struct device_pool *device_pool, struct block *block)
{
    if (clock_now_ns() < device_pool->retry_at_ns)
        return false;
    /* The program may take the room between our look and our allocation. */
    CUresult result = CUDA_ERROR_OUT_OF_MEMORY;
    for (int attempt = 0; attempt < ATTEMPTS && result == CUDA_ERROR_OUT_OF_MEMORY; attempt++)
        result = try_allocate(device_pool, block);
    if (result != CUDA_SUCCESS) {
        device_pool->retry_at_ns = clock_now_ns() + RETRY_NS;
        if (result != CUDA_ERROR_NOT_READY)
            own_calls_warn_failure("allocate device staging", result);
        return false;
    }
    device_pool->held_blocks++;
    stats_own_memory(OWN_STAGING, (int64_t)device_pool->block_size);
    return true;
}

static bool is_idle(struct block *block)
{
    if (block->state == BLOCK_DRAINING && driver.cuEventQuery(block->drained) == CUDA_SUCCESS)
        block->state = BLOCK_IDLE;
    return block->state == BLOCK_IDLE;
}

static struct block *find_block(struct device_pool *device_pool, CUdevice device)
{
    if (forbidders > 0)
        return NULL;
    if (!device_pool->memory_pool && !device_pool->is_broken) {
        if (!device_pool->side_stream && !(allows_new_side_streams && has_room(0)))
            return NULL;
        CUresult result = set_up(device_pool, device);
        device_pool->is_broken = result != CUDA_SUCCESS;
        if (device_pool->is_broken)
            own_calls_warn_failure("set up device staging", result);
    }
    if (device_pool->is_broken)
        return NULL;

    struct block *absent = NULL;
    for (size_t i = 0; i < device_pool->max_blocks; i++) {
        struct block *block = &device_pool->blocks[i];
        if (is_idle(block))
            return block;
        if (!absent && block->state == BLOCK_ABSENT)
            absent = block;
    }
    return absent && allocate(device_pool, absent) ? absent : NULL;
}

struct block *device_pool_claim(struct device_pool *device_pool, CUdevice device)
{
    pthread_mutex_lock(&device_pool->lock);
    struct block *block = find_block(device_pool, device);
    if (block)
        block->state = BLOCK_CLAIMED;
    pthread_mutex_unlock(&device_pool->lock);
    return block;
}

CUresult device_pool_return(struct device_pool *device_pool, struct block *block, CUstream stream)
{
    CUresult result = driver.cuEventRecord(block->drained, stream);
    pthread_mutex_lock(&device_pool->lock);
    block->state = result == CUDA_SUCCESS ? BLOCK_DRAINING : BLOCK_LOST;
    pthread_mutex_unlock(&device_pool->lock);
    return result;
}

static void forget(struct device_pool *device_pool, struct block *block)
{
    block->state = BLOCK_ABSENT;
    device_pool->held_blocks--;
    stats_own_memory(OWN_STAGING, -(int64_t)device_pool->block_size);
}

static bool is_draining(const struct block *block)
{
    if (block->state != BLOCK_DRAINING)
        return false;
    CUresult result = driver.cuEventQuery(block->drained);
    return result == CUDA_SUCCESS || result == CUDA_ERROR_NOT_READY;
}

static void destroy_pool(struct device_pool *device_pool)
{
    for (size_t i = 0; i < device_pool->max_blocks; i++) {
        if (device_pool->blocks[i].drained)
            driver.cuEventDestroy_v2(device_pool->blocks[i].drained);
        device_pool->blocks[i].drained = NULL;
    }
    if (device_pool->filled)
        driver.cuEventDestroy_v2(device_pool->filled);
    if (device_pool->memory_pool)
        driver.cuMemPoolDestroy(device_pool->memory_pool);
    device_pool->filled = NULL;
    device_pool->memory_pool = NULL;
}

bool device_pool_give_back(struct device_pool *device_pool)
{
    bool has_freed = false;
    bool has_more = false;
    pthread_mutex_lock(&device_pool->lock);
    for (size_t i = 0; i < device_pool->max_blocks; i++) {
        struct block *block = &device_pool->blocks[i];
        if (!is_idle(block)) {
            has_more |= block->state == BLOCK_CLAIMED || is_draining(block);
        } else if (driver.cuMemFreeAsync(block->address, device_pool->side_stream) ==
                   CUDA_SUCCESS) {
            forget(device_pool, block);
            has_freed = true;
        }
    }
    if (has_freed) {
        driver.cuStreamSynchronize(device_pool->side_stream);
        driver.cuMemPoolTrimTo(device_pool->memory_pool, 0);
        if (device_pool->held_blocks == 0)
            destroy_pool(device_pool);
    }
    pthread_mutex_unlock(&device_pool->lock);
    return has_more;
}

bool device_pool_is_crowding(struct device_pool *device_pool)
{
    return device_pool->held_blocks > 0 && !has_room(0);
}

/* A memory pool outlives its context, so its blocks are freed even after a kernel fault. */
static void destroy(struct device_pool *device_pool)
{
    if (device_pool->held_blocks > 0)
        driver.cuCtxSynchronize();
    for (size_t i = 0; i < device_pool->max_blocks; i++) {
        struct block *block = &device_pool->blocks[i];
        if (block->state != BLOCK_ABSENT &&
            driver.cuMemFreeAsync(block->address, device_pool->side_stream) != CUDA_SUCCESS)
            driver.cuMemFree_v2(block->address);
    }
    if (device_pool->side_stream)
        driver.cuStreamSynchronize(device_pool->side_stream);
    destroy_pool(device_pool);
    if (device_pool->side_stream)
        driver.cuStreamDestroy_v2(device_pool->side_stream);
    device_pool->side_stream = NULL;
}

void device_pool_drop(struct device_pool *device_pool, bool may_call_driver)
{
    pthread_mutex_lock(&device_pool->lock);
    if (may_call_driver)
        destroy(device_pool);
    for (size_t i = 0; i < device_pool->max_blocks; i++)
        if (device_pool->blocks[i].state != BLOCK_ABSENT)
            forget(device_pool, &device_pool->blocks[i]);
    device_pool->max_blocks = 0;
    device_pool->is_broken = true;
    pthread_mutex_unlock(&device_pool->lock);
}
