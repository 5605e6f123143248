#include "copy/pools/device_pool.h"

#include "common/clock.h"
#include "common/options.h"
#include "driver/driver.h"
#include "driver/own_calls.h"
#include "stats/stats.h"

/* The unit in which the driver's pools grow. */
#define BLOCK_SIZE (32 * MIB)
#define AUTO_CAP (512 * MIB)
#define AUTO_CAP_SHARE 32 /* on a small card, the cap is its memory divided by this */
#define HEADROOM_SHARE 32 /* with less than 1/32 of the card free, nothing is taken or kept */
#define SPARE_STREAMS 3
#define ATTEMPTS 3
#define RETRY_NS NS_PER_S

static atomic_uint forbidders;
static atomic_size_t most_held;
static atomic_bool allows_new_side_streams = true;

size_t device_pool_most_held(void)
{
    return most_held;
}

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

static CUresult open_side_stream(struct device_pool *pool)
{
    if (pool->side_stream)
        return CUDA_SUCCESS;
    CUstream stream = NULL;
    CUresult result = driver.cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING);
    if (result == CUDA_SUCCESS)
        pool->side_stream = stream;
    return result;
}

static CUresult set_up(struct device_pool *pool, CUdevice device)
{
    size_t total = 0;
    CUresult result = driver.cuDeviceTotalMem_v2(&total, device);
    if (result != CUDA_SUCCESS)
        return result;
    size_t cap = options_get()->device_pool_size;
    if (cap == OPTION_AUTO)
        cap = min_u64(AUTO_CAP, total / AUTO_CAP_SHARE);
    pool->block_size = clamp_u64(cap / DEVICE_POOL_MAX_BLOCKS, BLOCK_SIZE, cap);
    pool->max_blocks = min_u64(cap / pool->block_size, DEVICE_POOL_MAX_BLOCKS);

    CUmemPoolProps properties = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                                 .location = {CU_MEM_LOCATION_TYPE_DEVICE, device}};
    result = open_side_stream(pool);
    if (result == CUDA_SUCCESS)
        result = driver.cuMemPoolCreate(&pool->memory_pool, &properties);
    return result;
}

static bool has_free_memory(size_t bytes)
{
    size_t available = 0;
    size_t total = 0;
    return driver.cuMemGetInfo_v2(&available, &total) == CUDA_SUCCESS &&
           available >= total / HEADROOM_SHARE + bytes;
}

bool device_pool_has_headroom(void)
{
    return has_free_memory(0);
}

/* The driver allocates device memory for four streams at a time. If the side stream was the fourth,
 * the program's next cuStreamCreate would take memory that cuMemGetInfo had reported as free.
 * Creating and destroying three more streams makes the driver allocate that memory now. */
static void reserve_stream_memory(void)
{
    CUstream spares[SPARE_STREAMS];
    size_t count = 0;
    while (count < SPARE_STREAMS &&
           driver.cuStreamCreate(&spares[count], CU_STREAM_NON_BLOCKING) == CUDA_SUCCESS)
        count++;
    while (count > 0)
        driver.cuStreamDestroy_v2(spares[--count]);
}

void device_pool_open_side_stream(struct device_pool *pool)
{
    lock_take(&pool->lock);
    /* After a failure, a claim tries again and warns. */
    if (!pool->side_stream && !pool->is_broken && has_free_memory(0) &&
        open_side_stream(pool) == CUDA_SUCCESS)
        reserve_stream_memory();
    lock_release(&pool->lock);
}

/* CUDA_ERROR_NOT_READY: the device is too full, which is no failure. */
static CUresult try_allocate(struct device_pool *pool, struct device_block *block)
{
    if (!has_free_memory(pool->block_size))
        return CUDA_ERROR_NOT_READY;
    CUresult result = CUDA_SUCCESS;
    if (!block->drained)
        result = driver.cuEventCreate(&block->drained, CU_EVENT_DISABLE_TIMING);
    if (result == CUDA_SUCCESS)
        result = driver.cuMemAllocFromPoolAsync(&block->address, pool->block_size,
                                                pool->memory_pool, pool->side_stream);
    return result;
}

static bool allocate(struct device_pool *pool, struct device_block *block)
{
    if (clock_now_ns() < pool->retry_at_ns)
        return false;
    most_held += pool->block_size;
    /* The program may take the memory between our cuMemGetInfo and our allocation. */
    CUresult result = CUDA_ERROR_OUT_OF_MEMORY;
    for (int attempt = 0; attempt < ATTEMPTS && result == CUDA_ERROR_OUT_OF_MEMORY; attempt++)
        result = try_allocate(pool, block);
    if (result != CUDA_SUCCESS) {
        most_held -= pool->block_size;
        pool->retry_at_ns = clock_now_ns() + RETRY_NS;
        if (result != CUDA_ERROR_NOT_READY)
            own_calls_warn_failure("allocate device staging", result);
        return false;
    }
    pool->held_blocks++;
    stats_own_memory(OWN_STAGING, (int64_t)pool->block_size);
    return true;
}

static bool is_idle(struct device_block *block)
{
    if (block->state == BLOCK_DRAINING && driver.cuEventQuery(block->drained) == CUDA_SUCCESS)
        block->state = BLOCK_IDLE;
    return block->state == BLOCK_IDLE;
}

static struct device_block *find_block(struct device_pool *pool, CUdevice device)
{
    if (forbidders > 0)
        return NULL;
    if (!pool->memory_pool && !pool->is_broken) {
        if (!pool->side_stream && !(allows_new_side_streams && has_free_memory(0)))
            return NULL;
        CUresult result = set_up(pool, device);
        pool->is_broken = result != CUDA_SUCCESS;
        if (pool->is_broken)
            own_calls_warn_failure("set up device staging", result);
    }
    if (pool->is_broken)
        return NULL;

    struct device_block *absent = NULL;
    for (size_t i = 0; i < pool->max_blocks; i++) {
        struct device_block *block = &pool->blocks[i];
        if (!block->tag && is_idle(block))
            return block;
        if (!absent && block->state == BLOCK_ABSENT)
            absent = block;
    }
    return absent && allocate(pool, absent) ? absent : NULL;
}

struct device_block *device_pool_claim(struct device_pool *pool, CUdevice device)
{
    lock_take(&pool->lock);
    struct device_block *block = find_block(pool, device);
    if (block)
        block->state = BLOCK_CLAIMED;
    lock_release(&pool->lock);
    return block;
}

bool device_pool_claim_tagged(struct device_pool *pool, struct device_block *block, uint64_t tag,
                              CUstream stream)
{
    lock_take(&pool->lock);
    /* One of the program's streams must never be made to wait for another. */
    bool is_safe = block->stream_key == own_calls_stream_key(pool->side_stream) ||
                   block->stream_key == own_calls_stream_key(stream);
    bool is_claimed =
        block->tag == tag && ((block->state == BLOCK_DRAINING && is_safe) || is_idle(block));
    if (is_claimed)
        block->state = BLOCK_CLAIMED;
    lock_release(&pool->lock);
    return is_claimed;
}

CUresult device_pool_return(struct device_pool *pool, struct device_block *block, CUstream stream)
{
    CUresult result = stream ? driver.cuEventRecord(block->drained, stream) : CUDA_SUCCESS;
    lock_take(&pool->lock);
    INVARIANT(block->state == BLOCK_CLAIMED);
    block->state = result == CUDA_SUCCESS ? BLOCK_DRAINING : BLOCK_LOST;
    if (stream)
        block->stream_key = own_calls_stream_key(stream);
    lock_release(&pool->lock);
    return result;
}

size_t device_pool_room(struct device_pool *pool)
{
    lock_take(&pool->lock);
    size_t room = pool->block_size ? 0 : SIZE_MAX;
    for (size_t i = 0; i < pool->max_blocks; i++) {
        struct device_block *block = &pool->blocks[i];
        if (block->state == BLOCK_ABSENT || (!block->tag && is_idle(block)))
            room += pool->block_size;
    }
    lock_release(&pool->lock);
    return room;
}

void device_pool_tag(struct device_pool *pool, struct device_block *claimed, uint64_t tag)
{
    lock_take(&pool->lock);
    claimed->tag = tag;
    lock_release(&pool->lock);
}

void device_pool_untag(struct device_pool *pool, uint64_t tag)
{
    lock_take(&pool->lock);
    for (size_t i = 0; i < pool->max_blocks; i++)
        if (pool->blocks[i].tag == tag)
            pool->blocks[i].tag = 0;
    lock_release(&pool->lock);
}

static void forget(struct device_pool *pool, struct device_block *block)
{
    INVARIANT(lock_is_held(LOCK_DEVICE_POOL) && pool->held_blocks > 0);
    block->state = BLOCK_ABSENT;
    block->tag = 0;
    pool->held_blocks--;
    stats_own_memory(OWN_STAGING, -(int64_t)pool->block_size);
}

static bool is_draining(const struct device_block *block)
{
    if (block->state != BLOCK_DRAINING)
        return false;
    CUresult result = driver.cuEventQuery(block->drained);
    return result == CUDA_SUCCESS || result == CUDA_ERROR_NOT_READY;
}

static void destroy_memory_pool(struct device_pool *pool)
{
    for (size_t i = 0; i < pool->max_blocks; i++) {
        if (pool->blocks[i].drained)
            driver.cuEventDestroy_v2(pool->blocks[i].drained);
        pool->blocks[i].drained = NULL;
    }
    if (pool->memory_pool)
        driver.cuMemPoolDestroy(pool->memory_pool);
    pool->memory_pool = NULL;
}

bool device_pool_give_back(struct device_pool *pool)
{
    bool has_freed = false;
    bool has_more = false;
    lock_take(&pool->lock);
    size_t held_before = pool->held_blocks;
    for (size_t i = 0; i < pool->max_blocks; i++) {
        struct device_block *block = &pool->blocks[i];
        if (!is_idle(block)) {
            has_more |= block->state == BLOCK_CLAIMED || is_draining(block);
        } else if (driver.cuMemFreeAsync(block->address, pool->side_stream) == CUDA_SUCCESS) {
            forget(pool, block);
            has_freed = true;
        }
    }
    if (has_freed) {
        driver.cuStreamSynchronize(pool->side_stream);
        driver.cuMemPoolTrimTo(pool->memory_pool, 0);
        if (pool->held_blocks == 0)
            destroy_memory_pool(pool);
        most_held -= (held_before - pool->held_blocks) * pool->block_size;
    }
    lock_release(&pool->lock);
    return has_more;
}

/* A memory pool outlives its context, so its blocks are freed even after a kernel fault. */
static void destroy(struct device_pool *pool)
{
    if (pool->held_blocks > 0)
        driver.cuCtxSynchronize();
    for (size_t i = 0; i < pool->max_blocks; i++) {
        struct device_block *block = &pool->blocks[i];
        if (block->state != BLOCK_ABSENT &&
            driver.cuMemFreeAsync(block->address, pool->side_stream) != CUDA_SUCCESS)
            driver.cuMemFree_v2(block->address);
    }
    if (pool->side_stream)
        driver.cuStreamSynchronize(pool->side_stream);
    destroy_memory_pool(pool);
    if (pool->side_stream)
        driver.cuStreamDestroy_v2(pool->side_stream);
    pool->side_stream = NULL;
}

void device_pool_drop(struct device_pool *pool, bool may_call_driver)
{
    lock_take(&pool->lock);
    if (may_call_driver)
        destroy(pool);
    most_held -= pool->held_blocks * pool->block_size;
    for (size_t i = 0; i < pool->max_blocks; i++)
        if (pool->blocks[i].state != BLOCK_ABSENT)
            forget(pool, &pool->blocks[i]);
    pool->max_blocks = 0;
    pool->is_broken = true;
    lock_release(&pool->lock);
}
