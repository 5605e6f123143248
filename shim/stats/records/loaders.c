#include "stats/records/loaders.h"

#include <string.h>

#include "common/clock.h"
#include "common/lock.h"
#include "common/numbers.h"
#include "common/text.h"
#include "common/thread.h"
#include "report/schema.h"
#include "stats/records/process.h"

#define COUNTED_FUNCTIONS 24
#define DEEPEST_NESTING 4 /* a dataset may itself iterate over a loader */

struct loader {
    struct report_loader entry;
    struct report_function functions[COUNTED_FUNCTIONS];
};

static struct lock lock = LOCK_INITIALIZER(LOCK_LOADERS);
static struct loader loaders[REPORT_LOADERS];
static size_t opened; /* may be more than the table holds */

static THREAD_LOCAL uint64_t wait_start_ns[DEEPEST_NESTING];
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
    if (!take(0))
        return 0;
    unsigned slot = (unsigned)min_u64(opened++, REPORT_LOADERS - 1);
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
    (void)slot;
    if (wait_depth++ < DEEPEST_NESTING)
        wait_start_ns[wait_depth - 1] = clock_now_ns();
}

void loaders_wait_end(unsigned slot, bool has_batch, bool is_epoch_start)
{
    if (wait_depth == 0 || --wait_depth >= DEEPEST_NESTING)
        return;
    uint64_t wait_ns = clock_now_ns() - wait_start_ns[wait_depth];
    struct loader *loader = take(slot);
    if (!loader)
        return;
    loader->entry.batches += has_batch;
    loader->entry.wait_ns += wait_ns;
    loader->entry.start_wait_ns += is_epoch_start ? wait_ns : 0;
    lock_release(&lock);
}

void loaders_fill(struct report *report)
{
    lock_take(&lock);
    report->loader_count = min_u64(opened, REPORT_LOADERS);
    for (size_t i = 0; i < report->loader_count; i++) {
        struct report_loader *entry = &report->loaders[i];
        *entry = loaders[i].entry;
        for (size_t j = 0; j < COUNTED_FUNCTIONS; j++)
            if (loaders[i].functions[j].samples)
                report_add_function(entry, &loaders[i].functions[j]);
    }
    if (opened > REPORT_LOADERS) {
        struct report_loader *last = &report->loaders[REPORT_LOADERS - 1];
        text_set(last->where, sizeof last->where, "(all further loaders)");
        last->dataset[0] = '\0';
    }
    lock_release(&lock);
}
