#include "copy/bypass.h"

#include "common/hot.h"
#include "common/options.h"
#include "copy/execute.h"
#include "copy/hazards/captures.h"
#include "copy/hazards/flags.h"
#include "copy/hazards/ranges.h"
#include "copy/pools/context.h"
#include "driver/driver.h"
#include "stats/stats.h"

HOT_DATA static struct {
    bool skips_downloads; /* constant once started */
    atomic_bool has_stepped_aside;
} state;

void bypass_start(void)
{
    const struct options *options = options_get();
    /* One thread alone copies out of a bounce buffer no faster than the driver does. */
    state.skips_downloads = options->threads == OPTION_AUTO && pinned_pool_worker_count() == 0 &&
                            options->mode != MODE_OBSERVE &&
                            options->pool_size >= PINNED_POOL_MIN_SIZE;
}

void bypass_note_no_gain(void)
{
    state.has_stepped_aside = true;
}

void bypass_note_managed_memory(void)
{
    flags_note_managed_memory();
}

HOT bool bypass_never_pays(enum direction direction)
{
    return direction == DIRECTION_DOWNLOAD && state.skips_downloads;
}

/* The report must name these, whether or not staging pays. */
HOT static bool may_have_other_reason(const struct transfer *transfer)
{
    const struct layout *host = &transfer->host;
    bool may_be_behind_work = transfer->direction == DIRECTION_UPLOAD && stats_thread_is_ahead();
    return may_be_behind_work || flags_has_managed_memory() || flags_is_exiting() ||
           captures_any() ||
           ranges_overlap(&pinned_ranges, host->base, layout_extent(host, transfer->bytes));
}

static bool is_skipped_by_governor(const struct transfer *transfer)
{
    CUcontext handle = NULL;
    struct context *context =
        driver.cuCtxGetCurrent(&handle) == CUDA_SUCCESS ? context_find(handle) : NULL;
    if (!context)
        return false;
    struct copy_kind kind = {.direction = transfer->direction, .bytes = transfer->bytes};
    bool skips = governor_skips(&context->governor, &kind);
    context_put(context);
    return skips;
}

HOT bool bypass_applies(const struct transfer *transfer)
{
    if (bypass_never_pays(transfer->direction))
        return !may_have_other_reason(transfer);
    return state.has_stepped_aside && !stage_may_overlap(transfer) &&
           !may_have_other_reason(transfer) && is_skipped_by_governor(transfer);
}
