#include "copy/host_copy.h"

#include "common/clock.h"
#include "common/exit.h"
#include "common/loader_workers.h"
#include "copy/pools/pinned_pool.h"
#include "copy/workers/fresh.h"
#include "copy/workers/pages.h"
#include "driver/driver.h"
#include "stats/records/process.h"

#define MIN_SHARED_BYTES MIB
#define ITEM_BYTES (256 * KIB)
#define JOB_BYTES (ITEM_BYTES * WORKERS_MAX_SLOTS)
#define MAX_WORKERS 12

struct request {
    char *to;
    const char *from;
    size_t bytes;
    unsigned most_workers;
    bool is_foreign; /* the program's memory, which may be fresh or have a fault handler */
};

void host_copy_start_workers(void)
{
    CUdevice device = 0;
    if (pinned_pool_any_workers() || pinned_pool_worker_count() == 0 || exit_has_begun())
        return;
    if (driver.cuCtxGetDevice(&device) != CUDA_SUCCESS)
        device = 0;
    struct pinned_pool *pool = pinned_pool_of(device);
    if (pool)
        pinned_pool_start_workers(pool);
}

/* The destination takes the place of a download's host side, and the source that of its ring. */
static bool copy_in_lane(struct lane *lane, const struct request *request,
                         struct host_copy_times *times)
{
    unsigned workers = (unsigned)min_u64(request->most_workers, (unsigned)lane->workers->size);
    bool checks = request->is_foreign && pages_need_checking();
    struct job job = {
        .direction = DIRECTION_DOWNLOAD,
        .host = layout_linear((uintptr_t)request->to, request->bytes),
        .item_size = ITEM_BYTES,
        .move = memcpy_streaming(),
        .checks_pages = checks,
        .checks_ring = checks,
        .is_fresh = request->is_foreign && fresh_lacks_pages(request->to, request->bytes) &&
                    fresh_prepare(lane, request->to, request->bytes, workers),
    };
    for (; job.start < request->bytes; job.start += JOB_BYTES) {
        job.ring = (char *)request->from + job.start;
        job.bytes = min_u64(request->bytes - job.start, JOB_BYTES);
        job.slots = (job.bytes + ITEM_BYTES - 1) / ITEM_BYTES;
        job.helpers = (unsigned)min_u64(job.slots / 2, workers);
        uint64_t start_ns = clock_now_ns();
        times->alone_ns += lane_run(lane, &job);
        times->shared_ns += clock_now_ns() - start_ns;
        if (lane->is_refused)
            return false;
    }
    return true;
}

static bool share(const struct request *request, struct host_copy_times *times)
{
    struct workers *workers = pinned_pool_any_workers();
    struct lane *lane = workers ? workers_take_host_lane(workers) : NULL;
    if (!lane)
        return false;
    bool is_done = copy_in_lane(lane, request, times);
    workers_release_host_lane(lane);
    return is_done;
}

void host_copy(void *to, const void *from, size_t bytes)
{
    struct host_copy_times times = {0};
    if (bytes >= MIN_SHARED_BYTES && process_is_original()) {
        host_copy_start_workers();
        if (share(&(struct request){to, from, bytes, LOADER_PINNING_THREADS - 1, false}, &times))
            return;
    }
    memcpy_portable(to, from, bytes);
}

bool host_copy_try(char *to, const char *from, size_t bytes, struct host_copy_times *times)
{
    return share(&(struct request){to, from, bytes, MAX_WORKERS, true}, times);
}
