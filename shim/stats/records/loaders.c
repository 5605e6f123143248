#include "stats/records/loaders.h"

#include <string.h>

#include "common/clock.h"
#include "common/lock.h"
#include "common/numbers.h"
#include "common/relaxed.h"
#include "common/text.h"
#include "common/thread.h"
#include "common/topology.h"
#include "report/period.h"
#include "report/schema.h"
#include "stats/records/fetch_tally.h"
#include "stats/records/process.h"
#include "stats/records/rank.h"
#include "stats/records/threads.h"

#define COUNTED_FUNCTIONS 24
#define DEEPEST_NESTING 3 /* a dataset may itself iterate over a loader */

struct loader {
    struct report_loader entry;
    struct report_function functions[COUNTED_FUNCTIONS];
    struct loop loop;
    struct fetch_tally fetches;
};

/* One iter() or next() that is under way. */
struct wait {
    struct loop_clocks start;
    struct fetch_start fetch;
    uint64_t sampler_ns, sampler_start_ns;
    uint64_t launches; /* the thread's, before the wait */
};

static struct lock lock = LOCK_INITIALIZER(LOCK_LOADERS);
static struct loader loaders[REPORT_LOADERS];
static size_t opened; /* may be more than the table holds */

/* Without the lock. */
static struct fetch_timer timers[REPORT_LOADERS];
static _Atomic uint64_t all_batches;
static _Atomic unsigned waiting_threads[REPORT_LOADERS];
static _Atomic uint64_t idle_ns[REPORT_LOADERS];
static uint64_t unconfirmed_idle_ns[REPORT_LOADERS]; /* the sampler's own */

static THREAD_LOCAL struct wait waits[DEEPEST_NESTING];
static THREAD_LOCAL unsigned wait_depth;

/* NULL in a forked child, which may have inherited the lock. Else the caller releases it. */
static struct loader *take(unsigned slot)
{
    if (slot >= REPORT_LOADERS || !process_is_original())
        return NULL;
    lock_take(&lock);
    return &loaders[slot];
}

static const struct field *find_field(const char *key)
{
    const struct field *field = report_loader_fields;
    while (field->key && strcmp(field->key, key) != 0)
        field++;
    INVARIANT(field->key);
    return field->key ? field : NULL;
}

unsigned loaders_open(void)
{
    rank_read_variables();
    unsigned cpus = topology_cpu_budget("").share;
    if (!take(0))
        return 0;
    unsigned slot = (unsigned)min_u64(opened++, REPORT_LOADERS - 1);
    loaders[slot].entry.cpus = cpus;
    lock_release(&lock);
    return slot;
}

enum update {
    UPDATE_SET,
    UPDATE_ADD,
    UPDATE_RAISE
};

static void update(unsigned slot, const char *key, uint64_t number, enum update how)
{
    const struct field *field = find_field(key);
    struct loader *loader = field ? take(slot) : NULL;
    if (!loader)
        return;
    void *member = (char *)&loader->entry + field->offset;
    if (field->kind == FIELD_FLAG)
        *(bool *)member = number != 0;
    else if (how == UPDATE_ADD)
        *(uint64_t *)member += number;
    else if (how == UPDATE_SET || number > *(uint64_t *)member)
        *(uint64_t *)member = number;
    lock_release(&lock);
}

uint64_t loaders_get(unsigned slot, const char *key)
{
    const struct field *field = find_field(key);
    struct loader *loader = field ? take(slot) : NULL;
    if (!loader)
        return 0;
    uint64_t count = *(uint64_t *)((char *)&loader->entry + field->offset);
    lock_release(&lock);
    return count;
}

void loaders_add(unsigned slot, const char *key, uint64_t amount)
{
    update(slot, key, amount, UPDATE_ADD);
}

void loaders_set(unsigned slot, const char *key, uint64_t value)
{
    update(slot, key, value, UPDATE_SET);
}

void loaders_raise(unsigned slot, const char *key, uint64_t value)
{
    update(slot, key, value, UPDATE_RAISE);
}

void loaders_set_text(unsigned slot, const char *key, const char *text)
{
    const struct field *field = find_field(key);
    struct loader *loader = field ? take(slot) : NULL;
    if (!loader)
        return;
    size_t size = field->kind == FIELD_NAME ? REPORT_NAME_SIZE : REPORT_WHERE_SIZE;
    text_set((char *)&loader->entry + field->offset, size, text);
    lock_release(&lock);
}

void loaders_add_function(unsigned slot, const char *name, uint64_t samples)
{
    struct report_function function = {.samples = samples};
    text_set(function.name, sizeof function.name, name);
    struct loader *loader = take(slot);
    if (!loader)
        return;
    loader->entry.function_samples += samples;
    /* A new name takes the place of the rarest, so the table has a fixed size. */
    struct report_function *place = loader->functions;
    for (size_t i = 0; i < COUNTED_FUNCTIONS; i++) {
        struct report_function *each = &loader->functions[i];
        if (strcmp(each->name, function.name) == 0) {
            function.samples += each->samples;
            place = each;
            break;
        }
        if (each->samples < place->samples)
            place = each;
    }
    *place = function;
    lock_release(&lock);
}

void loaders_add_fetch(unsigned slot, unsigned worker, uint64_t wall_ns, uint64_t cpu_ns,
                       uint64_t no_core_ns, uint64_t helper_cpu_ns)
{
    struct loader *loader = take(slot);
    if (!loader)
        return;
    fetch_tally_add(&loader->fetches, &loader->entry, worker,
                    &(struct fetch_cost){wall_ns, cpu_ns, no_core_ns, helper_cpu_ns});
    lock_release(&lock);
}

static uint64_t own_launches(void)
{
    return threads_own_slot ? relaxed_load(&threads_own_slot->launches) : 0;
}

/* Pinning a batch may allocate, which is the loader's call and not the dataset's. */
static bool has_used_cuda(const struct wait *wait, const struct report_loader *entry)
{
    return own_launches() != wait->launches ||
           (threads_own_slot && !entry->pin_memory &&
            relaxed_load(&threads_own_slot->call_start_ns) > wait->start.wall_ns);
}

void loaders_wait_begin(unsigned slot)
{
    slot %= REPORT_LOADERS;
    if (wait_depth == 0)
        relaxed_add(&waiting_threads[slot], 1);
    if (wait_depth++ >= DEEPEST_NESTING)
        return;
    struct fetch_start start = fetch_timer_start(&timers[slot]);
    waits[wait_depth - 1] = (struct wait){
        .start = loops_read_clocks(start.wall_ns), .fetch = start, .launches = own_launches()};
}

void loaders_note_sampler(bool is_entering)
{
    if (wait_depth == 0 || wait_depth > DEEPEST_NESTING)
        return;
    struct wait *wait = &waits[wait_depth - 1];
    uint64_t now_ns = clock_now_ns();
    if (!is_entering && wait->sampler_start_ns)
        wait->sampler_ns += now_ns - wait->sampler_start_ns;
    wait->sampler_start_ns = is_entering ? now_ns : 0;
}

/* Without workers, the wait for a batch is its fetch, but for the sampler's part. */
static void add_own_fetch(unsigned slot, const struct wait *wait, uint64_t now_ns)
{
    struct fetch_cost cost = fetch_timer_stop(&timers[slot], &wait->fetch, now_ns);
    uint64_t wall_ns = excess_u64(cost.wall_ns, wait->sampler_ns);
    uint64_t cpu_ns = excess_u64(cost.cpu_ns, wait->sampler_ns);
    loaders_add_fetch(slot, 0, wall_ns, cpu_ns,
                      min_u64(cost.no_core_ns, excess_u64(wall_ns, cpu_ns)),
                      min_u64(cost.helper_cpu_ns, cpu_ns));
}

void loaders_wait_end(unsigned slot, bool has_batch, enum wait_kind kind)
{
    slot %= REPORT_LOADERS;
    if (wait_depth == 0 || --wait_depth >= DEEPEST_NESTING)
        return;
    if (wait_depth == 0)
        atomic_fetch_sub(&waiting_threads[slot], 1);
    else if (kind == WAIT_ABANDONED) /* the garbage collector ran inside another wait */
        return;
    const struct wait *wait = &waits[wait_depth];
    uint64_t now_ns = clock_now_ns();
    struct loader *loader = take(slot);
    if (!loader)
        return;
    loop_add_wait(&loader->loop, &loader->entry,
                  &(struct loop_wait){kind, has_batch, wait_depth > 0, wait->start,
                                      loops_read_clocks(now_ns)});
    loader->entry.sampler_ns += wait->sampler_ns;
    bool has_workers = loader->entry.workers_used > 0;
    loader->entry.cuda_fetches += has_batch && !has_workers && has_used_cuda(wait, &loader->entry);
    lock_release(&lock);
    relaxed_add(&all_batches, has_batch);
    if (has_workers)
        fetch_timer_drop(&timers[slot], &wait->fetch);
    else if (has_batch)
        add_own_fetch(slot, wait, now_ns);
}

uint64_t loaders_batches(void)
{
    return relaxed_load(&all_batches);
}

/* REPORT_LOADERS if there is none. */
static size_t awaited_slot(void)
{
    size_t slot = 0;
    while (slot < REPORT_LOADERS && !relaxed_load(&waiting_threads[slot]))
        slot++;
    return slot;
}

bool loaders_are_awaited(void)
{
    return awaited_slot() < REPORT_LOADERS;
}

void loaders_note_idle(uint64_t length_ns)
{
    size_t slot = awaited_slot();
    if (slot < REPORT_LOADERS)
        unconfirmed_idle_ns[slot] += length_ns;
}

void loaders_confirm_idle(void)
{
    for (size_t i = 0; i < REPORT_LOADERS; i++) {
        if (unconfirmed_idle_ns[i])
            relaxed_add(&idle_ns[i], unconfirmed_idle_ns[i]);
        unconfirmed_idle_ns[i] = 0;
    }
}

void loaders_fill_steps(struct report *report)
{
    static struct loop loop; /* a copy, so that the loop need not wait for the sorting */
    for (size_t i = 0; i < report->loader_count; i++) {
        struct report_loader *entry = &report->loaders[i];
        lock_take(&lock);
        loop = loaders[i].loop;
        lock_release(&lock);
        loop_fill_steps(&loop, entry, entry->batches - entry->steady.batches);
    }
}

void loaders_fill(struct report *report)
{
    lock_take(&lock);
    report->loader_count = min_u64(opened, REPORT_LOADERS);
    for (size_t i = 0; i < report->loader_count; i++) {
        struct report_loader *entry = &report->loaders[i];
        *entry = loaders[i].entry;
        /* Each GPU adds its own idle time. */
        entry->idle_ns = min_u64(relaxed_load(&idle_ns[i]), entry->wait_ns);
        /* The workers' last end mostly comes after the last kernel, and so outside the window. */
        uint64_t end_ns = loaders[i].loop.last_end_wait_ns;
        entry->steady = report_loader_whole(entry);
        period_subtract_loader(&entry->steady,
                               &(struct report_loader_totals){
                                   .loop_ns = end_ns, .wait_ns = end_ns, .end_wait_ns = end_ns});
        for (size_t j = 0; j < COUNTED_FUNCTIONS; j++)
            if (loaders[i].functions[j].samples)
                report_add_function(entry, &loaders[i].functions[j]);
    }
    if (opened > REPORT_LOADERS)
        report_note_further_loaders(report);
    lock_release(&lock);
}
