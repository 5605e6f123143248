#include "copy/pinned_memcpy.h"

#include "common/numbers.h"
#include "common/options.h"
#include "copy/hazards/ranges.h"
#include "copy/host_copy.h"
#include "copy/savings.h"
#include "stats/records/counters.h"

/* Below this, one core that has the source in its cache is about as fast. */
#define MIN_BYTES (4 * MIB)
/* Sharing spends other cores' time, so only what it saves beyond a tenth counts. */
#define REQUIRED_SAVING 10

struct memcpy_threshold pinned_memcpy_threshold;

static struct savings savings;

void pinned_memcpy_note_pinned(size_t bytes)
{
    if (bytes < MIN_BYTES || !options_get()->shared_memcpy)
        return;
    if (options_get()->mode != MODE_OBSERVE)
        host_copy_start_workers();
    pinned_memcpy_threshold.bytes = MIN_BYTES;
}

static bool share(char *to, const char *from, size_t bytes)
{
    struct host_copy_times times = {0};
    bool is_done = host_copy_try(to, from, bytes, &times);
    if (is_done)
        stats_engine_event(ENGINE_SHARED_MEMCPY, bytes);
    if (times.alone_ns && options_get()->threads == OPTION_AUTO)
        savings_add(&savings,
                    (int64_t)(times.alone_ns - times.alone_ns / REQUIRED_SAVING - times.shared_ns));
    return is_done;
}

bool pinned_memcpy_try(struct pinned_memcpy *copy, char *to, const char *from, size_t bytes)
{
    uintptr_t target = (uintptr_t)to;
    uintptr_t source = (uintptr_t)from;
    bool overlaps = target - source < bytes || source - target < bytes;
    bool is_upload = !overlaps && ranges_surely_overlap(&pinned_ranges, target, bytes);
    copy->is_counted =
        is_upload || (!overlaps && ranges_surely_overlap(&pinned_ranges, source, bytes));
    if (!copy->is_counted)
        return false;
    copy->record = stats_host_copy_begin(is_upload ? DIRECTION_UPLOAD : DIRECTION_DOWNLOAD, bytes);
    if (options_get()->mode == MODE_OBSERVE || savings_take_rest(&savings) ||
        !share(to, from, bytes))
        return false;
    pinned_memcpy_end(copy);
    return true;
}

void pinned_memcpy_end(const struct pinned_memcpy *copy)
{
    if (copy->is_counted)
        stats_host_copy_end(&copy->record);
}
