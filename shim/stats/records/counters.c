#include "stats/records/counters.h"

#include "common/clock.h"
#include "common/numbers.h"
#include "common/relaxed.h"

/* Until a copy has been timed: 5 GB/s, and the latency of a round trip. */
#define ASSUMED_NS_PER_MIB (200 * NS_PER_US)
#define ASSUMED_LATENCY_NS (10 * NS_PER_US)

struct tally {
    _Atomic uint64_t count, amount;
};

struct copy_times {
    _Atomic uint64_t timed_bytes, transfer_ns, queue_wait_ns;
    _Atomic uint64_t ns_per_mib; /* a moving average; 0: unknown */
};

static struct tally copies[DIRECTION_COUNT][PASS_NONE + 1];
static struct copy_times times[ACTIVITY_COUNT];
static struct tally engine_events[ENGINE_EVENT_COUNT];
static struct level own_memory[OWN_MEMORY_COUNT];
static _Atomic uint64_t stock_bytes[DIRECTION_COUNT], stock_ns[DIRECTION_COUNT];
static _Atomic uint64_t stock_best_rate[DIRECTION_COUNT];
static atomic_uint workers;

static void tally_add(struct tally *tally, uint64_t amount)
{
    relaxed_add(&tally->count, 1);
    relaxed_add(&tally->amount, amount);
}

static struct report_tally tally_read(struct tally *tally)
{
    return (struct report_tally){relaxed_load(&tally->count), relaxed_load(&tally->amount)};
}

static void raise_to(_Atomic uint64_t *most, uint64_t value)
{
    uint64_t seen = relaxed_load(most);
    while (value > seen && !atomic_compare_exchange_weak(most, &seen, value))
        continue;
}

void level_change(struct level *level, int64_t change)
{
    uint64_t live = relaxed_add(&level->live, (uint64_t)change) + (uint64_t)change;
    if (change > 0)
        raise_to(&level->peak, live);
}

void counters_copy(enum direction direction, enum pass_reason reason, uint64_t bytes)
{
    tally_add(&copies[direction][reason], bytes);
}

void counters_copy_time(enum activity copy, uint64_t bytes, uint64_t transfer_ns,
                        uint64_t queue_wait_ns)
{
    relaxed_add(&times[copy].timed_bytes, bytes);
    relaxed_add(&times[copy].transfer_ns, transfer_ns);
    if (queue_wait_ns)
        relaxed_add(&times[copy].queue_wait_ns, queue_wait_ns);
}

void counters_correct_transfer(enum activity copy, uint64_t estimated_ns, uint64_t measured_ns)
{
    relaxed_add(&times[copy].transfer_ns, measured_ns - estimated_ns);
    relaxed_add(&times[copy].queue_wait_ns, estimated_ns - measured_ns);
}

uint64_t counters_likely_transfer_ns(enum activity copy, uint64_t bytes)
{
    uint64_t ns_per_mib = relaxed_load(&times[copy].ns_per_mib);
    return ASSUMED_LATENCY_NS +
           (bytes >> 10) * (ns_per_mib ? ns_per_mib : ASSUMED_NS_PER_MIB) / 1024;
}

void counters_learn_rate(enum activity copy, uint64_t bytes, uint64_t transfer_ns)
{
    if (bytes < MIB)
        return;
    uint64_t latest = transfer_ns * 1024 / (bytes >> 10);
    uint64_t average = relaxed_load(&times[copy].ns_per_mib);
    relaxed_store(&times[copy].ns_per_mib, average ? (3 * average + latest) / 4 : latest);
}

void stats_engine_event(enum engine_event event, uint64_t bytes)
{
    tally_add(&engine_events[event], bytes);
}

void stats_own_memory(enum own_memory kind, int64_t change)
{
    level_change(&own_memory[kind], change);
}

void stats_workers(unsigned count)
{
    relaxed_store(&workers, count);
}

void stats_stock_sample(enum direction direction, uint64_t bytes, uint64_t elapsed_ns)
{
    relaxed_add(&stock_bytes[direction], bytes);
    relaxed_add(&stock_ns[direction], elapsed_ns);
    if (elapsed_ns)
        raise_to(&stock_best_rate[direction],
                 (uint64_t)((double)bytes * (double)NS_PER_S / (double)elapsed_ns));
}

static void fill_direction(struct report_direction *out, enum direction direction)
{
    out->stock_bytes = relaxed_load(&stock_bytes[direction]);
    out->stock_best_rate = relaxed_load(&stock_best_rate[direction]);
    out->stock_ns = relaxed_load(&stock_ns[direction]);
    for (enum copy_class class = 0; class < COPY_CLASS_COUNT; class ++) {
        struct copy_times *timed = &times[activity_of_copy(direction, class)];
        out->classes[class].timed_bytes = relaxed_load(&timed->timed_bytes);
        out->classes[class].transfer_ns = relaxed_load(&timed->transfer_ns);
        out->classes[class].queue_wait_ns = relaxed_load(&timed->queue_wait_ns);
    }
    for (enum pass_reason reason = 0; reason <= PASS_NONE; reason++) {
        struct report_tally tally = tally_read(&copies[direction][reason]);
        out->classes[report_copy_class(reason)].count += tally.count;
        out->classes[report_copy_class(reason)].bytes += tally.bytes;
        if (reason != PASS_NONE)
            out->passed[reason] = tally;
    }
}

void counters_fill(struct report *report)
{
    for (enum direction direction = 0; direction < DIRECTION_COUNT; direction++)
        fill_direction(&report->directions[direction], direction);
    for (size_t i = 0; i < ENGINE_EVENT_COUNT; i++)
        report->engine[i] = tally_read(&engine_events[i]);
    for (size_t i = 0; i < OWN_MEMORY_COUNT; i++) {
        report->own_memory[i].live_bytes = relaxed_load(&own_memory[i].live);
        report->own_memory[i].peak_bytes = relaxed_load(&own_memory[i].peak);
    }
    report->workers = relaxed_load(&workers);
}
