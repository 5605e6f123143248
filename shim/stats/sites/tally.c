#include "stats/sites/tally.h"

#include "common/clock.h"
#include "common/numbers.h"

#define BINS_PER_DOUBLING 4
#define FIRST_BIN_NS (16 * NS_PER_MS)

/* 0, 16, 32, 48, 64, 80, 96, 112, 128, 160 ms and so on; the last starts after 8 hours. */
static uint64_t bin_start_ns(unsigned bin)
{
    if (bin < BINS_PER_DOUBLING)
        return bin * FIRST_BIN_NS;
    return (BINS_PER_DOUBLING + bin % BINS_PER_DOUBLING) * FIRST_BIN_NS
           << (bin / BINS_PER_DOUBLING - 1);
}

static unsigned bin_at(uint64_t at_ns)
{
    unsigned bin = 0;
    while (bin + 1 < TALLY_BINS && bin_start_ns(bin + 1) <= at_ns)
        bin++;
    return bin;
}

void amounts_add(struct amounts *sum, struct amounts more)
{
    sum->idle_ns += more.idle_ns;
    sum->busy_ns += more.busy_ns;
    sum->own_idle_ns += more.own_idle_ns;
}

struct amounts amounts_scaled(struct amounts amounts, double factor)
{
    return (struct amounts){(uint64_t)((double)amounts.idle_ns * factor),
                            (uint64_t)((double)amounts.busy_ns * factor),
                            (uint64_t)((double)amounts.own_idle_ns * factor)};
}

void tally_add(struct tally *tally, struct amounts amounts, uint64_t epoch, uint64_t at_ns)
{
    if (tally->latest_epoch != epoch)
        tally->latest = (struct amounts){0};
    tally->latest_epoch = epoch;
    amounts_add(&tally->total, amounts);
    amounts_add(&tally->latest, amounts);
    amounts_add(&tally->bins[bin_at(at_ns)], amounts);
}

static uint64_t rest_scaled(uint64_t total_ns, uint64_t left_out_ns, double scale)
{
    return min_u64(whole_number((double)excess_u64(total_ns, left_out_ns) * scale), total_ns);
}

/* The bin that holds `start_ns` also holds the end of warm-up, whose places may never come again.
 * So it is left out, unless too little would remain, and the later bins stand for it. */
struct amounts tally_since(const struct tally *tally, uint64_t epoch, uint64_t start_ns,
                           uint64_t window_ns)
{
    unsigned first = bin_at(start_ns);
    if (bin_start_ns(first) < start_ns && first + 1 < TALLY_BINS &&
        bin_start_ns(first + 1) <= start_ns / 2 + window_ns / 2)
        first++;
    struct amounts total = tally->total;
    if (tally->latest_epoch == epoch)
        total = (struct amounts){total.idle_ns - tally->latest.idle_ns,
                                 total.busy_ns - tally->latest.busy_ns,
                                 total.own_idle_ns - tally->latest.own_idle_ns};
    struct amounts before = {0};
    for (unsigned bin = 0; bin < first; bin++)
        amounts_add(&before, tally->bins[bin]);
    double scale =
        share_of(excess_u64(window_ns, start_ns), excess_u64(window_ns, bin_start_ns(first)));
    return (struct amounts){rest_scaled(total.idle_ns, before.idle_ns, scale),
                            rest_scaled(total.busy_ns, before.busy_ns, scale),
                            rest_scaled(total.own_idle_ns, before.own_idle_ns, scale)};
}
