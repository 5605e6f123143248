#include "stats/records/fetch_tally.h"

#include "common/clock.h"
#include "common/numbers.h"

#define SLOW_FACTOR 5 /* times the usual fetch */
/* The first fetches find caches cold, so the fastest of them is taken for the usual one. */
#define FIRST_FETCHES 8
#define MEDIAN_STEP 1.1
#define NO_FASTER 0.8 /* of the time between batches */

static double interval_ns(const struct fetches_at *at)
{
    return share_of(at->busy_ns, at->count);
}

/* Workers that share a saturated disk only make each other's fetches longer. */
static void compare_counts(struct fetch_tally *tally, struct report_loader *totals,
                           uint64_t wall_ns)
{
    if (totals->workers_used == 0)
        return;
    uint64_t since_ns = clock_now_ns() - tally->latest_ns;
    tally->latest_ns += since_ns;
    struct fetches_at *most = &tally->most;
    if (totals->workers_used > most->workers) {
        tally->first = tally->first.count ? tally->first : *most;
        *most = (struct fetches_at){.workers = totals->workers_used};
    }
    if (totals->workers_used < most->workers || most->skipped++ < most->workers)
        return;
    most->count++;
    most->busy_ns += min_u64(wall_ns, since_ns);
    if (tally->first.count && most->count >= most->workers)
        totals->workers_in_vain =
            interval_ns(most) > NO_FASTER * interval_ns(&tally->first) ? most->workers : 0;
}

void fetch_tally_add(struct fetch_tally *tally, struct report_loader *totals, unsigned worker,
                     const struct fetch_cost *cost)
{
    totals->fetches++;
    totals->fetch_ns += cost->wall_ns;
    totals->fetch_cpu_ns += cost->cpu_ns;
    totals->fetch_no_core_ns += cost->no_core_ns;
    totals->fetch_helper_cpu_ns += cost->helper_cpu_ns;
    compare_counts(tally, totals, cost->wall_ns);
    totals->busiest_worker_fetches =
        max_u64(totals->busiest_worker_fetches, ++tally->by_worker[worker % FETCH_TALLY_WORKERS]);

    /* A wait for a core says nothing about the sample. */
    double own_ns = (double)excess_u64(cost->wall_ns, cost->no_core_ns) + 1;
    if (totals->fetches <= FIRST_FETCHES) {
        tally->usual_ns = totals->fetches == 1 ? own_ns : min_double(tally->usual_ns, own_ns);
        return;
    }
    if (own_ns > SLOW_FACTOR * tally->usual_ns) {
        totals->slow_fetches++;
        totals->slow_fetch_ns += cost->wall_ns;
    }
    tally->usual_ns *= own_ns > tally->usual_ns ? MEDIAN_STEP : 1 / MEDIAN_STEP;
}
