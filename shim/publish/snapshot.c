#include "publish/snapshot.h"

#include "common/lock.h"
#include "stats/records/allocations.h"
#include "stats/records/counters.h"
#include "stats/records/devices.h"
#include "stats/records/loaders.h"
#include "stats/records/model_load.h"
#include "stats/records/process.h"
#include "stats/records/threads.h"
#include "stats/sampler/classify.h"
#include "stats/sampler/steady.h"
#include "stats/sites/table.h"

static struct lock lock = LOCK_INITIALIZER(LOCK_PUBLISH);

static bool fill(struct report *report, bool complete)
{
    report_init(report, options_get());
    report->complete = complete;
    counters_fill(report);
    threads_fill(report);
    allocations_fill(report);
    loaders_fill(report);
    if (!report->launches && !report->loader_count && !report_all_allocations(report).count &&
        !report_all_copies(&report->directions[DIRECTION_UPLOAD]).count &&
        !report_all_copies(&report->directions[DIRECTION_DOWNLOAD]).count)
        return false;
    double factor = classify_fill(report);
    uint64_t steady_epoch = steady_fill(report);
    site_table_fill(report, factor, steady_epoch);
    process_fill(report, devices_first_launch_ns());
    model_load_fill(report);
    return true;
}

bool snapshot_take(struct report *report, bool complete)
{
    lock_take(&lock);
    bool is_filled = fill(report, complete);
    lock_release(&lock);
    return is_filled;
}
