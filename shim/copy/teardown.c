#include "copy/teardown.h"

#include "common/exit.h"
#include "copy/hazards/host_writers.h"
#include "copy/hazards/ranges.h"
#include "copy/pools/alloc_cache.h"
#include "copy/pools/context.h"
#include "copy/pools/reclaim.h"

void teardown_begin(CUcontext context, bool may_call_driver)
{
    reclaim_context_ending();
    alloc_cache_drop_context(context, may_call_driver);
    /* Other threads may still be copying, and Linux is about to reclaim everything. */
    if (exit_has_begun()) {
        context_abandon(context);
        return;
    }
    host_writers_context_dropped(context, may_call_driver);
    context_drop(context, may_call_driver);
}

void teardown_end(CUcontext context, bool has_ended)
{
    if (has_ended) {
        pinned_pool_context_ended(context);
        ranges_drop_context(&pinned_ranges, context);
        ranges_drop_context(&imported_ranges, context);
    } else {
        host_writers_lose_track(); /* its host functions may still run */
    }
    reclaim_context_ended();
}
