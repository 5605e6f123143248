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

void staging_forbid(void)
{
    forbidders++;
}

void staging_permit(void)
{
    forbidders--;
}

void staging_allow_new_side_streams(bool is_allowed)
{
    allows_new_side_streams = is_allowed;
}

static CUresult open_side_stream(struct staging *staging)
{
    if (staging->side_stream)
        return CUDA_SUCCESS;
    CUstream stream = NULL;
    CUresult result = driver.cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING);
    if (result == CUDA_SUCCESS)
        staging->side_stream = stream;
    return result;
}

static CUresult set_up(struct staging *staging, CUdevice device)
{
    size_t total = 0;
    CUresult result = driver.cuDeviceTotalMem_v2(&total, device);
    if (result != CUDA_SUCCESS)
        return result;
    size_t cap = options_get()->device_pool_size;
    if (cap == OPTION_AUTO)
        cap = min_u64(AUTO_CAP, total / AUTO_CAP_SHARE);
    staging->block_size = clamp_u64(cap / STAGING_MAX_BLOCKS, BLOCK_SIZE, cap);
    staging->max_blocks = min_u64(cap / staging->block_size, STAGING_MAX_BLOCKS);

    CUmemPoolProps properties = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                                 .location = {CU_MEM_LOCATION_TYPE_DEVICE, device}};
    result = open_side_stream(staging);
    if (result == CUDA_SUCCESS)
        result = driver.cuEventCreate(&staging->filled, CU_EVENT_DISABLE_TIMING);
    if (result == CUDA_SUCCESS)
        result = driver.cuMemPoolCreate(&staging->memory_pool, &properties);
    return result;
}

static bool has_room(size_t bytes)
{
    size_t available = 0;
    size_t total = 0;
    return driver.cuMemGetInfo_v2(&available, &total) == CUDA_SUCCESS &&
           available >= total / HEADROOM_SHARE + bytes;
}

bool staging_has_headroom(void)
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

void staging_open_side_stream(struct staging *staging)
{
    pthread_mutex_lock(&staging->lock);
    /* After a failure, a claim tries again and warns. */
    if (!staging->side_stream && !staging->is_broken && has_room(0) &&
        open_side_stream(staging) == CUDA_SUCCESS)
        pay_for_whole_lot();
    pthread_mutex_unlock(&staging->lock);
}

/* CUDA_ERROR_NOT_READY: the device is too full, which is no failure. */
static CUresult try_allocate(struct staging *staging, struct block *block)
{
    if (!has_room(staging->block_size))
        return CUDA_ERROR_NOT_READY;
    CUresult result = CUDA_SUCCESS;
    if (!block->drained)
        result = driver.cuEventCreate(&block->drained, CU_EVENT_DISABLE_TIMING);
    if (result == CUDA_SUCCESS)
        result = driver.cuMemAllocFromPoolAsync(&block->address, staging->block_size,
                                                staging->memory_pool, staging->side_stream);
    return result;
}

static bool allocate(struct staging *staging, struct block *block)
{
    if (clock_now_ns() < staging->retry_at_ns)
        return false;
    /* The program may take the room between our look and our allocation. */
    CUresult result = CUDA_ERROR_OUT_OF_MEMORY;
    for (int attempt = 0; attempt < ATTEMPTS && result == CUDA_ERROR_OUT_OF_MEMORY; attempt++)
        result = try_allocate(staging, block);
    if (result != CUDA_SUCCESS) {
        staging->retry_at_ns = clock_now_ns() + RETRY_NS;
        if (result != CUDA_ERROR_NOT_READY)
            guest_warn_failure("allocate device staging", result);
        return false;
    }
    staging->held_blocks++;
    stats_own_memory(OWN_STAGING, (int64_t)staging->block_size);
    return true;
}

static bool is_idle(struct block *block)
{
    if (block->state == BLOCK_DRAINING && driver.cuEventQuery(block->drained) == CUDA_SUCCESS)
        block->state = BLOCK_IDLE;
    return block->state == BLOCK_IDLE;
}

static struct block *find_block(struct staging *staging, CUdevice device)
{
    if (forbidders > 0)
        return NULL;
    if (!staging->memory_pool && !staging->is_broken) {
        if (!staging->side_stream && !(allows_new_side_streams && has_room(0)))
            return NULL;
        CUresult result = set_up(staging, device);
        staging->is_broken = result != CUDA_SUCCESS;
        if (staging->is_broken)
            guest_warn_failure("set up device staging", result);
    }
    if (staging->is_broken)
        return NULL;

    struct block *absent = NULL;
    for (size_t i = 0; i < staging->max_blocks; i++) {
        struct block *block = &staging->blocks[i];
        if (is_idle(block))
            return block;
        if (!absent && block->state == BLOCK_ABSENT)
            absent = block;
    }
    return absent && allocate(staging, absent) ? absent : NULL;
}

struct block *staging_claim(struct staging *staging, CUdevice device)
{
    pthread_mutex_lock(&staging->lock);
    struct block *block = find_block(staging, device);
    if (block)
        block->state = BLOCK_CLAIMED;
    pthread_mutex_unlock(&staging->lock);
    return block;
}

CUresult staging_return(struct staging *staging, struct block *block, CUstream stream)
{
    CUresult result = driver.cuEventRecord(block->drained, stream);
    pthread_mutex_lock(&staging->lock);
    block->state = result == CUDA_SUCCESS ? BLOCK_DRAINING : BLOCK_LOST;
    pthread_mutex_unlock(&staging->lock);
    return result;
}

static void forget(struct staging *staging, struct block *block)
{
    block->state = BLOCK_ABSENT;
    staging->held_blocks--;
    stats_own_memory(OWN_STAGING, -(int64_t)staging->block_size);
}

static bool is_draining(const struct block *block)
{
    if (block->state != BLOCK_DRAINING)
        return false;
    CUresult result = driver.cuEventQuery(block->drained);
    return result == CUDA_SUCCESS || result == CUDA_ERROR_NOT_READY;
}

static void destroy_pool(struct staging *staging)
{
    for (size_t i = 0; i < staging->max_blocks; i++) {
        if (staging->blocks[i].drained)
            driver.cuEventDestroy_v2(staging->blocks[i].drained);
        staging->blocks[i].drained = NULL;
    }
    if (staging->filled)
        driver.cuEventDestroy_v2(staging->filled);
    if (staging->memory_pool)
        driver.cuMemPoolDestroy(staging->memory_pool);
    staging->filled = NULL;
    staging->memory_pool = NULL;
}

bool staging_give_back(struct staging *staging)
{
    bool has_freed = false;
    bool has_more = false;
    pthread_mutex_lock(&staging->lock);
    for (size_t i = 0; i < staging->max_blocks; i++) {
        struct block *block = &staging->blocks[i];
        if (!is_idle(block)) {
            has_more |= block->state == BLOCK_CLAIMED || is_draining(block);
        } else if (driver.cuMemFreeAsync(block->address, staging->side_stream) == CUDA_SUCCESS) {
            forget(staging, block);
            has_freed = true;
        }
    }
    if (has_freed) {
        driver.cuStreamSynchronize(staging->side_stream);
        driver.cuMemPoolTrimTo(staging->memory_pool, 0);
        if (staging->held_blocks == 0)
            destroy_pool(staging);
    }
    pthread_mutex_unlock(&staging->lock);
    return has_more;
}

bool staging_is_crowding(struct staging *staging)
{
    return staging->held_blocks > 0 && !has_room(0);
}

/* A memory pool outlives its context, so its blocks are freed even after a kernel fault. */
static void destroy(struct staging *staging)
{
    if (staging->held_blocks > 0)
        driver.cuCtxSynchronize();
    for (size_t i = 0; i < staging->max_blocks; i++) {
        struct block *block = &staging->blocks[i];
        if (block->state != BLOCK_ABSENT &&
            driver.cuMemFreeAsync(block->address, staging->side_stream) != CUDA_SUCCESS)
            driver.cuMemFree_v2(block->address);
    }
    if (staging->side_stream)
        driver.cuStreamSynchronize(staging->side_stream);
    destroy_pool(staging);
    if (staging->side_stream)
        driver.cuStreamDestroy_v2(staging->side_stream);
    staging->side_stream = NULL;
}

void staging_drop(struct staging *staging, bool may_call_driver)
{
    pthread_mutex_lock(&staging->lock);
    if (may_call_driver)
        destroy(staging);
    for (size_t i = 0; i < staging->max_blocks; i++)
        if (staging->blocks[i].state != BLOCK_ABSENT)
            forget(staging, &staging->blocks[i]);
    staging->max_blocks = 0;
    staging->is_broken = true;
    pthread_mutex_unlock(&staging->lock);
}
