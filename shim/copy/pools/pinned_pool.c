#include "copy/pools/pinned_pool.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/exit.h"
#include "common/lock.h"
#include "common/log.h"
#include "common/options.h"
#include "common/thread.h"
#include "common/topology.h"
#include "copy/workers/pages.h"
#include "driver/driver.h"
#include "driver/own_calls.h"
#include "stats/stats.h"

#define MAX_DEVICES 128
#define MAX_AUTO_WORKERS 15
#define LAST_DMA_PATIENCE_NS (200 * NS_PER_US)
#define MPOL_PREFERRED 1

static _Atomic(struct pinned_pool *) pools[MAX_DEVICES];
static _Atomic(struct workers *) first_workers;
static atomic_uint held_pools;
static unsigned worker_count;

struct pinned_pool *pinned_pool_of(CUdevice device)
{
    if (device < 0 || device >= MAX_DEVICES)
        return NULL;
    struct pinned_pool *pool = pools[device] ? NULL : aligned_alloc(CACHE_LINE, sizeof *pool);
    if (pool) {
        struct pinned_pool *none = NULL;
        memset(pool, 0, sizeof *pool);
        pool->device = device;
        pool->turns.lock = (struct lock)LOCK_INITIALIZER(LOCK_TURNS);
        workers_init(&pool->workers);
        if (!atomic_compare_exchange_strong(&pools[device], &none, pool))
            free(pool);
    }
    return pools[device];
}

void pinned_pool_choose_worker_count(void)
{
    uint64_t threads = options_get()->threads;
    if (threads == OPTION_AUTO)
        threads = min_u64(topology_cpu_budget("").share - 1, MAX_AUTO_WORKERS);
    worker_count = (unsigned)threads;
}

unsigned pinned_pool_worker_count(void)
{
    return worker_count;
}

static int numa_node(CUdevice device)
{
    char bus_id[32];
    if (driver.cuDeviceGetPCIBusId(bus_id, sizeof bus_id, device) != CUDA_SUCCESS)
        return -1;
    return topology_gpu_node("", bus_id);
}

/* The node's CPUs that the program may use, if they are enough. */
static bool local_cpus(int node, unsigned needed, cpu_set_t *cpus)
{
    cpu_set_t allowed;
    if (node < 0 || !topology_node_cpus("", node, cpus) || !thread_process_cpus(&allowed))
        return false;
    CPU_AND(cpus, cpus, &allowed);
    return (unsigned)CPU_COUNT(cpus) >= needed;
}

/* The program may have narrowed its CPUs since the workers were counted. */
static unsigned workers_that_fit(void)
{
    cpu_set_t cpus;
    if (options_get()->threads != OPTION_AUTO || !thread_process_cpus(&cpus))
        return worker_count;
    return (unsigned)min_u64(worker_count, (unsigned)CPU_COUNT(&cpus) - 1);
}

static bool start_workers(struct pinned_pool *pool)
{
    unsigned wanted = pool->workers_wanted < worker_count ? workers_that_fit() : 0;
    if (pool->has_started_workers && wanted <= pool->workers_wanted)
        return true;
    cpu_set_t cpus;
    bool is_local = local_cpus(numa_node(pool->device), wanted, &cpus);
    unsigned started = workers_start(&pool->workers, wanted, is_local ? &cpus : NULL);
    pool->has_started_workers = true;
    pool->workers_wanted = wanted;
    stats_workers(started);
    if (started < wanted)
        own_calls_warn_failure("start its copy threads", CUDA_SUCCESS);
    struct workers *none = NULL;
    if (started > 0)
        atomic_compare_exchange_strong(&first_workers, &none, &pool->workers);
    return started > 0 || wanted == 0;
}

bool pinned_pool_start_workers(struct pinned_pool *pool)
{
    if (atomic_exchange(&pool->is_starting_workers, true))
        return true;
    bool has_started = start_workers(pool);
    pool->is_starting_workers = false;
    return has_started;
}

struct workers *pinned_pool_any_workers(void)
{
    return first_workers;
}

static size_t mapped_size(size_t size)
{
    return (size + HUGE_PAGE - 1) / HUGE_PAGE * HUGE_PAGE;
}

/* Huge pages make both pinning and DMA faster than the driver's own pinned memory. */
static char *map_memory(size_t size, int node)
{
    size = mapped_size(size);
    char *start =
        mmap(NULL, size + HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED)
        return NULL;
    size_t lead = -(uintptr_t)start % HUGE_PAGE;
    char *memory = start + lead;
    if (lead)
        munmap(start, lead);
    munmap(memory + size, HUGE_PAGE - lead);

    /* After a fork, copy-on-write would give this process new pages while the GPU kept the old. */
    if (madvise(memory, size, MADV_DONTFORK) != 0) {
        munmap(memory, size);
        return NULL;
    }
    madvise(memory, size, MADV_HUGEPAGE);
    if (node >= 0 && node < 64) {
        unsigned long mask[2] = {1UL << node};
        syscall(SYS_mbind, memory, size, MPOL_PREFERRED, mask, sizeof mask * 8, 0);
    }
    return memory;
}

static bool set_up(struct pinned_pool *pool, CUcontext context)
{
    int node = numa_node(pool->device);
    size_t size = options_get()->pool_size;
    char *memory = size < SIZE_MAX / 2 ? map_memory(size, node) : NULL;
    if (!memory) {
        own_calls_warn_failure("map its bounce pool", CUDA_SUCCESS);
        return false;
    }
    CUresult result = driver.cuMemHostRegister_v2(memory, size, CU_MEMHOSTREGISTER_PORTABLE);
    if (result != CUDA_SUCCESS) {
        munmap(memory, mapped_size(size));
        own_calls_warn_failure("pin its bounce pool", result);
        return false;
    }
    pool->ring =
        (struct ring){.memory = memory, .size = size, .cached_memcpy = memcpy_to_shared_cache()};
    pool->pinned_by = context;
    stats_own_memory(OWN_PINNED, (int64_t)size);
    log_info("GPU %d: pinned %zu bytes on NUMA node %d, %d workers", pool->device, size, node,
             pool->workers.size);
    return true;
}

static bool last_dma_has_ended(struct pinned_pool *pool)
{
    uint64_t deadline = pool->last_dma ? clock_now_ns() + LAST_DMA_PATIENCE_NS : 0;
    while (pool->last_dma) {
        CUresult result = driver.cuEventQuery(pool->last_dma);
        if (result == CUDA_SUCCESS)
            pool->last_dma = NULL;
        else if (result != CUDA_ERROR_NOT_READY || clock_now_ns() > deadline)
            return false;
    }
    return true;
}

static bool try_hold(struct pinned_pool *pool)
{
    if (atomic_exchange(&pool->is_held, true))
        return false;
    lock_note_taken(LOCK_PINNED_POOL);
    held_pools++;
    return true;
}

enum pass_reason pinned_pool_acquire(struct pinned_pool *pool, CUcontext context)
{
    if (!try_hold(pool))
        return PASS_POOL_BUSY;
    if (!pool->is_broken)
        pool->is_broken =
            !pinned_pool_start_workers(pool) || (!pool->ring.memory && !set_up(pool, context));
    bool is_usable = !pool->is_broken && !pool->stray_dma_of && !pool->awaits_end_of;
    if (is_usable && last_dma_has_ended(pool))
        return PASS_NONE;
    enum pass_reason reason = is_usable ? PASS_POOL_BUSY : PASS_FAILED;
    pinned_pool_release(pool);
    return reason;
}

void pinned_pool_release(struct pinned_pool *pool)
{
    lock_note_released(LOCK_PINNED_POOL);
    held_pools--;
    pool->is_held = false;
}

unsigned pinned_pool_fair_workers(const struct pinned_pool *pool)
{
    return (unsigned)pool->workers.size / held_pools;
}

bool pinned_pool_wait_to_hold(struct pinned_pool *pool)
{
    lock_check_order(LOCK_PINNED_POOL);
    while (!try_hold(pool)) {
        if (exit_has_begun())
            return false;
        thread_nap();
    }
    return true;
}

void pinned_pool_drop_context(struct pinned_pool *pool, CUcontext context, bool may_call_driver)
{
    INVARIANT(pool->is_held && lock_is_held(LOCK_PINNED_POOL));
    bool loses_memory = pool->ring.memory && pool->pinned_by == context;
    if (pool->last_dma && (loses_memory || pool->last_dma_context == context)) {
        /* If this fails the ring is safe all the same: either it is replaced, or that DMA only
         * reads it, into memory that ends with the context. */
        if (may_call_driver)
            driver.cuEventSynchronize(pool->last_dma);
        pool->last_dma = NULL;
    }
    if (pool->stray_dma_of == context) {
        pool->awaits_end_of = may_call_driver && !loses_memory ? context : NULL;
        pool->stray_dma_of = NULL;
    }
    if (!loses_memory)
        return;
    /* If unpinning fails the memory stays mapped: otherwise mmap could hand the program these
     * addresses, and the driver would take them for pinned. */
    if (!may_call_driver || driver.cuMemHostUnregister(pool->ring.memory) == CUDA_SUCCESS)
        munmap(pool->ring.memory, mapped_size(pool->ring.size));
    stats_own_memory(OWN_PINNED, -(int64_t)pool->ring.size);
    pool->ring.memory = NULL;
}

void pinned_pool_context_ended(CUcontext context)
{
    for (size_t device = 0; device < MAX_DEVICES; device++) {
        struct pinned_pool *pool = pools[device];
        CUcontext awaited = context;
        if (pool)
            atomic_compare_exchange_strong(&pool->awaits_end_of, &awaited, NULL);
    }
}
