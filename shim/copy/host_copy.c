#include "copy/host_copy.h"

#include <string.h>

#include "copy/pools/pinned_pool.h"
#include "copy/workers/workers.h"
#include "stats/records/process.h"

#define MIN_SHARED_BYTES MIB
#define MIN_ITEM_BYTES (256 * KIB)
/* More would only take cores from the loader's workers: these fill the memory bus. */
#define MAX_WORKERS 7

static struct workers workers;
static atomic_bool is_held;

static void copy_with_workers(char *to, const char *from, size_t bytes)
{
    static bool has_started;
    if (!has_started)
        workers_start(&workers, (unsigned)min_u64(pinned_pool_worker_count(), MAX_WORKERS), NULL);
    has_started = true;

    size_t item_size = MIN_ITEM_BYTES * (bytes / (MIN_ITEM_BYTES * WORKERS_MAX_SLOTS) + 1);
    size_t items = (bytes + item_size - 1) / item_size;
    workers_begin(&workers, &(struct job){
                                .direction = DIRECTION_UPLOAD,
                                .host = layout_linear((uintptr_t)from, bytes),
                                .bytes = bytes,
                                .ring = to,
                                .item_size = item_size,
                                .slots = items,
                                .move = memcpy_streaming(),
                                .helpers = (unsigned)min_u64(items / 2, (size_t)workers.size),
                            });
    workers_open(&workers, items);
    while (workers_help(&workers))
        continue;
    workers_end(&workers, 0);
}

void host_copy(void *to, const void *from, size_t bytes)
{
    if (bytes < MIN_SHARED_BYTES || !process_is_original() || atomic_exchange(&is_held, true)) {
        memcpy(to, from, bytes);
        return;
    }
    copy_with_workers(to, from, bytes);
    is_held = false;
}
