#include "copy/pinned_memcpy.h"

#include "common/clock.h"
#include "common/numbers.h"
#include "common/options.h"
#include "common/relaxed.h"
#include "copy/hazards/ranges.h"
#include "copy/host_copy.h"
#include "stats/records/counters.h"

/* Below this, one core that has the source in its cache is about as fast. */
#define MIN_BYTES (4 * MIB)
/* Where all cores are busy, a descheduled worker costs a time slice. Sharing must save a tenth of
 * the time; once it has fallen short by MAX_LOSS_NS in all, the next REST_COPIES are not shared. */
#define REQUIRED_SAVING 10
#define MAX_LOSS_NS ((int64_t)(5 * NS_PER_MS))
#define MAX_SAVINGS_NS (3 * MAX_LOSS_NS)
#define REST_COPIES 256

struct memcpy_threshold pinned_memcpy_threshold;

/* Threads may race for these, which costs only speed. */
static _Atomic int64_t savings_ns;
static atomic_uint copies_to_rest;

void pinned_memcpy_note_pinned(size_t bytes)
{
    if (bytes < MIN_BYTES || !options_get()->shared_memcpy)
        return;
    if (options_get()->mode != MODE_OBSERVE)
        host_copy_start_workers();
    pinned_memcpy_threshold.bytes = MIN_BYTES;
}

static bool is_resting(void)
{
    unsigned left = relaxed_load(&copies_to_rest);
    if (left)
        relaxed_store(&copies_to_rest, left - 1);
    return left;
}

static void count_savings(uint64_t alone_ns, uint64_t elapsed_ns)
{
    int64_t saved_ns = (int64_t)(alone_ns - alone_ns / REQUIRED_SAVING - elapsed_ns);
    /* One stall alone is not enough. */
    int64_t total = relaxed_load(&savings_ns) + (saved_ns < -MAX_LOSS_NS ? -MAX_LOSS_NS : saved_ns);
    if (total < -MAX_LOSS_NS) {
        relaxed_store(&copies_to_rest, REST_COPIES);
        total = 0;
    }
    relaxed_store(&savings_ns, total < MAX_SAVINGS_NS ? total : MAX_SAVINGS_NS);
}

static bool share(char *to, const char *from, size_t bytes)
{
    struct host_copy_times times = {0};
    bool is_done = host_copy_try(to, from, bytes, &times);
    if (is_done)
        stats_engine_event(ENGINE_SHARED_MEMCPY, bytes);
    if (times.alone_ns && options_get()->threads == OPTION_AUTO)
        count_savings(times.alone_ns, times.shared_ns);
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
    if (options_get()->mode == MODE_OBSERVE || is_resting() || !share(to, from, bytes))
        return false;
    pinned_memcpy_end(copy);
    return true;
}

void pinned_memcpy_end(const struct pinned_memcpy *copy)
{
    if (copy->is_counted)
        stats_host_copy_end(&copy->record);
}
