#include "stats/sites/table.h"

#include <string.h>

#include "common/clock.h"
#include "common/hash.h"
#include "common/lock.h"
#include "common/numbers.h"
#include "stats/sites/summary.h"

/* The tallies' clock runs only while the GPU has work. By the wall clock, a long pause in warm-up
 * would share its bin with all of a short steady state. */
#define EPOCH_NS (16 * NS_PER_MS)

struct entry {
    struct place place;
    enum cause cause;
    struct tally tally;
};

/* Apart from the entries, so that a search touches few cache lines. */
struct key {
    uint64_t hash; /* 0: free */
    uint64_t rank_ns;
};

static struct lock lock = LOCK_INITIALIZER(LOCK_SITES);
/* The first SITES_MAX are sites. The rest split their time by function and task. */
static struct key keys[SITES_MAX + FUNCTIONS_MAX];
static struct entry entries[SITES_MAX + FUNCTIONS_MAX];
static struct tally tasks[TASK_COUNT];
static struct place present;
static enum activity present_activity;
static _Atomic uint64_t epoch;

static uint64_t hash_text(uint64_t hash, const char *text)
{
    return hash_bytes(hash, text, strlen(text) + 1);
}

/* In a full table a new place replaces the one of least rank, and inherits that rank though not its
 * time. So one that becomes costly late in a run is not pushed out by each passing newcomer. */
static struct tally *find(size_t first, size_t count, uint64_t hash, const struct place *place,
                          enum cause cause, uint64_t time_ns)
{
    struct key *key = &keys[first];
    for (struct key *other = key; key->hash != hash && other < keys + first + count; other++)
        if (other->hash == hash || other->rank_ns < key->rank_ns)
            key = other;
    struct entry *entry = &entries[key - keys];
    if (key->hash != hash) {
        entry->place = *place;
        entry->cause = cause;
        memset(&entry->tally, 0, sizeof entry->tally);
    }
    *key = (struct key){hash, key->rank_ns + time_ns};
    return &entry->tally;
}

static void add(const struct place *place, enum cause cause, struct amounts amounts)
{
    uint64_t time_ns = amounts.idle_ns + amounts.busy_ns;
    if (!time_ns)
        return;
    uint64_t site =
        hash_bytes(hash_text(cause + 1, place->line), place->frames, sizeof place->frames);
    uint64_t function = hash_text(hash_text(site, place->library), place->function);
    lock_take(&lock);
    uint64_t now = relaxed_load(&epoch);
    uint64_t at_ns = now * EPOCH_NS;
    tally_add(find(0, SITES_MAX, site | 1, place, cause, time_ns), amounts, now, at_ns);
    if (place->library[0] || place->function[0])
        tally_add(find(SITES_MAX, FUNCTIONS_MAX, function | 1, place, cause, time_ns), amounts, now,
                  at_ns);
    if (place->task != TASK_NONE)
        tally_add(&tasks[place->task], amounts, now, at_ns);
    lock_release(&lock);
}

static enum cause site_cause(enum activity activity)
{
    return activity == ACTIVITY_SYNC ? CAUSE_SYNC : activity_cause(activity);
}

void site_table_record(const struct place *place, enum activity activity,
                       struct unplaced_time *unplaced)
{
    struct amounts amounts = {.idle_ns = atomic_exchange(&unplaced->idle_ns, 0),
                              .busy_ns = atomic_exchange(&unplaced->busy_ns, 0)};
    amounts.own_idle_ns = place->is_own_work ? amounts.idle_ns : 0;
    if (activity_is_small_copy(activity)) {
        /* While the GPU computes, a small copy is no more than a wait for it. */
        add(place, CAUSE_SYNC, (struct amounts){.busy_ns = amounts.busy_ns});
        amounts.busy_ns = 0;
    }
    add(place, site_cause(activity), amounts);
}

void site_table_confirm(void)
{
    relaxed_add(&epoch, 1);
}

uint64_t site_table_epoch(void)
{
    return relaxed_load(&epoch);
}

void site_table_set_present(const struct place *place, enum activity activity)
{
    lock_take(&lock);
    present = *place;
    present_activity = activity;
    lock_release(&lock);
}

static struct finding finding_of(const struct tally *tally, uint64_t steady_epoch, double factor)
{
    uint64_t now = relaxed_load(&epoch);
    return (struct finding){
        .whole = amounts_scaled(tally_since(tally, now, 0, now * EPOCH_NS), factor),
        .steady = amounts_scaled(tally_since(tally, now, steady_epoch * EPOCH_NS, now * EPOCH_NS),
                                 factor)};
}

void site_table_fill(struct report *report, double factor, uint64_t steady_epoch)
{
    static struct findings found;
    /* With a limit: exit may come from a signal handler that interrupted the lock's holder. */
    if (!lock_take_within(&lock, NS_PER_S))
        return;
    found.site_count = found.function_count = 0;
    for (size_t i = 0; i < SITES_MAX + FUNCTIONS_MAX; i++) {
        if (!keys[i].hash)
            continue;
        struct finding finding = finding_of(&entries[i].tally, steady_epoch, factor);
        finding.place = entries[i].place;
        finding.cause = entries[i].cause;
        if (!(finding.whole.idle_ns + finding.whole.busy_ns))
            continue;
        if (i < SITES_MAX)
            found.sites[found.site_count++] = finding;
        else
            found.functions[found.function_count++] = finding;
    }
    for (size_t i = 0; i < TASK_COUNT; i++)
        found.tasks[i] = finding_of(&tasks[i], steady_epoch, factor);
    found.present = (struct finding){.place = present, .cause = site_cause(present_activity)};
    found.has_present = present_activity != ACTIVITY_NONE;
    lock_release(&lock);
    summary_fill(report, &found);
}
