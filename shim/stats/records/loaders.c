#include "stats/records/loaders.h"

#include <stdlib.h>
#include <string.h>

#include "common/clock.h"
#include "common/lock.h"
#include "common/numbers.h"
#include "common/relaxed.h"
#include "common/sysfs.h"
#include "common/text.h"
#include "common/thread.h"
#include "common/topology.h"
#include "report/period.h"
#include "report/schema.h"
#include "stats/records/process.h"
#include "stats/records/rank.h"

#define COUNTED_FUNCTIONS 24
#define DEEPEST_NESTING 4 /* a dataset may itself iterate over a loader */
#define KEPT_STEPS 512
/* A shorter fetch is not worth the three system calls that read the scheduler's figure. */
#define LONG_FETCH_NS NS_PER_MS
/* Reading a thread's CPU clock is a system call too. So of a loader's short fetches, one in each
 * such period is clocked, and stands for the others. */
#define CPU_CLOCK_PERIOD_NS (10 * NS_PER_MS)
/* A long fetch that was not clocked is charged with the loop's work since the last reading. So
 * after a long one, all are clocked for this long. */
#define CLOCK_ALL_NS (100 * NS_PER_MS)

struct step {
    uint64_t batch; /* how many had come when it ended */
    uint64_t length_ns;
};

struct loader {
    struct report_loader entry;
    struct report_function functions[COUNTED_FUNCTIONS];
    uint64_t batch_given_ns;       /* when the loop got the batch that it is working on, or 0 */
    uint64_t loop_at_batch_ns;     /* entry.loop_ns at the latest batch */
    uint64_t last_end_wait_ns;     /* of the latest epoch, until another starts */
    uint64_t clock_all_until_ns;   /* see CLOCK_ALL_NS */
    double cpu_share;              /* of the latest short fetch that was clocked */
    struct step steps[KEPT_STEPS]; /* an even random sample of them all */
};

/* One iter() or next() that is under way. */
struct wait {
    uint64_t start_ns;
    uint64_t start_cpu_ns; /* if the wait is not clocked, the thread's last reading before it */
    bool is_clocked;
};

static struct lock lock = LOCK_INITIALIZER(LOCK_LOADERS);
static struct loader loaders[REPORT_LOADERS];
static size_t opened; /* may be more than the table holds */

/* Without the lock, for the sampler. */
static _Atomic uint64_t all_batches;
static _Atomic unsigned waiting_threads[REPORT_LOADERS];
static _Atomic uint64_t idle_ns[REPORT_LOADERS];
static uint64_t unconfirmed_idle_ns[REPORT_LOADERS]; /* the sampler's own */

static _Atomic uint64_t cpu_clock_due_ns[REPORT_LOADERS];
static THREAD_LOCAL uint64_t thread_cpu_ns;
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

static void update(unsigned slot, const char *key, uint64_t number, bool is_added)
{
    const struct field *field = find_field(key);
    struct loader *loader = field ? take(slot) : NULL;
    if (!loader)
        return;
    void *member = (char *)&loader->entry + field->offset;
    if (field->kind == FIELD_FLAG)
        *(bool *)member = number != 0;
    else
        *(uint64_t *)member = number + (is_added ? *(uint64_t *)member : 0);
    lock_release(&lock);
}

void loaders_add(unsigned slot, const char *key, uint64_t amount)
{
    update(slot, key, amount, true);
}

void loaders_set(unsigned slot, const char *key, uint64_t value)
{
    update(slot, key, value, false);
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

void loaders_wait_begin(unsigned slot)
{
    if (wait_depth == 0 && slot < REPORT_LOADERS)
        relaxed_add(&waiting_threads[slot], 1);
    if (wait_depth++ >= DEEPEST_NESTING)
        return;
    uint64_t now_ns = clock_now_ns();
    bool is_clocked = slot < REPORT_LOADERS && now_ns >= relaxed_load(&cpu_clock_due_ns[slot]);
    if (is_clocked)
        thread_cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    waits[wait_depth - 1] = (struct wait){now_ns, thread_cpu_ns, is_clocked};
}

/* How long this thread has been ready to run with no core free, since the last call. */
static uint64_t read_no_core_ns(void)
{
    static THREAD_LOCAL uint64_t total_ns;
    char text[96] = "";
    sysfs_read(text, sizeof text, "/proc/thread-self/schedstat");
    uint64_t before_ns = total_ns;
    total_ns = strtoull(text + strcspn(text, " "), NULL, 10);
    return excess_u64(total_ns, before_ns);
}

/* Without workers, the wait for a batch is its fetch. */
static void add_own_fetch(unsigned slot, const struct wait *wait, uint64_t wait_ns)
{
    bool is_long = wait_ns > LONG_FETCH_NS;
    if (is_long || wait->is_clocked)
        thread_cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    uint64_t cpu_ns = min_u64(thread_cpu_ns - wait->start_cpu_ns, wait_ns);
    uint64_t no_core_ns = is_long ? min_u64(read_no_core_ns(), wait_ns - cpu_ns) : 0;
    struct loader *loader = take(slot);
    if (!loader)
        return;
    uint64_t now_ns = wait->start_ns + wait_ns;
    if (is_long)
        loader->clock_all_until_ns = now_ns + CLOCK_ALL_NS;
    else if (wait->is_clocked)
        loader->cpu_share = share_of(cpu_ns, wait_ns);
    else
        cpu_ns = (uint64_t)(loader->cpu_share * (double)wait_ns);
    if (is_long || wait->is_clocked)
        relaxed_store(&cpu_clock_due_ns[slot],
                      now_ns < loader->clock_all_until_ns ? 0 : now_ns + CPU_CLOCK_PERIOD_NS);
    loader->entry.fetches++;
    loader->entry.fetch_ns += wait_ns;
    loader->entry.fetch_cpu_ns += cpu_ns;
    loader->entry.fetch_no_core_ns += no_core_ns;
    lock_release(&lock);
}

/* Reservoir sampling. Every nth step would fall into step with gradient accumulation or logging. */
static void add_step(struct loader *loader)
{
    static uint64_t random = UINT64_C(0x9e3779b97f4a7c15);
    random = random * UINT64_C(6364136223846793005) + 1;
    uint64_t batch = ++loader->entry.batches;
    uint64_t place = batch <= KEPT_STEPS ? batch - 1 : (random >> 16) % batch;
    if (place < KEPT_STEPS)
        loader->steps[place] =
            (struct step){batch, loader->entry.loop_ns - loader->loop_at_batch_ns};
    loader->loop_at_batch_ns = loader->entry.loop_ns;
    relaxed_add(&all_batches, 1);
}

void loaders_wait_end(unsigned slot, bool has_batch, bool is_epoch_start)
{
    if (wait_depth == 0 || --wait_depth >= DEEPEST_NESTING)
        return;
    if (wait_depth == 0 && slot < REPORT_LOADERS)
        atomic_fetch_sub(&waiting_threads[slot], 1);
    const struct wait *wait = &waits[wait_depth];
    uint64_t now_ns = clock_now_ns();
    uint64_t wait_ns = now_ns - wait->start_ns;
    struct loader *loader = take(slot);
    if (!loader)
        return;
    struct report_loader *entry = &loader->entry;
    entry->wait_ns += wait_ns;
    entry->start_wait_ns += is_epoch_start ? wait_ns : 0;
    loader->last_end_wait_ns = !is_epoch_start && !has_batch ? wait_ns : 0;
    entry->end_wait_ns += loader->last_end_wait_ns;
    entry->loop_ns += loader->batch_given_ns ? excess_u64(now_ns, loader->batch_given_ns) : wait_ns;
    loader->batch_given_ns = has_batch ? now_ns : 0;
    if (has_batch)
        add_step(loader);
    /* Workers measure their own CPU time, so the loop's clock need seldom be read. */
    if (entry->workers_used && wait->is_clocked)
        relaxed_store(&cpu_clock_due_ns[slot], now_ns + CPU_CLOCK_PERIOD_NS);
    bool has_fetched = has_batch && entry->workers_used == 0;
    lock_release(&lock);
    if (has_fetched)
        add_own_fetch(slot, wait, wait_ns);
}

uint64_t loaders_batches(void)
{
    return relaxed_load(&all_batches);
}

void loaders_note_idle(uint64_t length_ns)
{
    for (size_t i = 0; i < REPORT_LOADERS; i++) {
        if (relaxed_load(&waiting_threads[i])) {
            unconfirmed_idle_ns[i] += length_ns;
            return;
        }
    }
}

void loaders_confirm_idle(void)
{
    for (size_t i = 0; i < REPORT_LOADERS; i++) {
        if (unconfirmed_idle_ns[i])
            relaxed_add(&idle_ns[i], unconfirmed_idle_ns[i]);
        unconfirmed_idle_ns[i] = 0;
    }
}

static int shortest_first(const void *one, const void *other)
{
    uint64_t a = *(const uint64_t *)one;
    uint64_t b = *(const uint64_t *)other;
    return (a > b) - (a < b);
}

void loaders_fill_steps(struct report_period *period, unsigned slot, uint64_t batches_before)
{
    static uint64_t lengths_ns[KEPT_STEPS];
    size_t count = 0;
    lock_take(&lock);
    for (size_t i = 0; i < KEPT_STEPS; i++)
        if (loaders[slot].steps[i].batch > max_u64(batches_before, 1))
            lengths_ns[count++] = loaders[slot].steps[i].length_ns;
    lock_release(&lock);
    qsort(lengths_ns, count, sizeof *lengths_ns, shortest_first);
    period->step_median_ns = count ? lengths_ns[count / 2] : 0;
    period->step_p95_ns = count ? lengths_ns[count * 95 / 100] : 0;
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
        uint64_t end_ns = loaders[i].last_end_wait_ns;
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
