#include "stats/records/allocations.h"

#include <stdlib.h>

#include "common/lock.h"
#include "common/relaxed.h"
#include "stats/records/counters.h"

#define FIRST_CAPACITY 256

static struct {
    _Atomic uint64_t count, frees, time_ns;
    struct level bytes;
} totals[ALLOC_KIND_COUNT];

/* Open addressing, at most half full; its size follows the peak number of live blocks. */
static struct lock lock = LOCK_INITIALIZER(LOCK_ALLOCATIONS);
static struct stats_block *table;
static size_t capacity, used;

static size_t home_of(uint64_t key)
{
    return (key * UINT64_C(0x9e3779b97f4a7c15) >> 32) & (capacity - 1);
}

static size_t after(size_t slot)
{
    return (slot + 1) & (capacity - 1);
}

/* Addresses are unique across host and device; a VMM handle may equal one by chance. */
static size_t slot_of(enum alloc_kind kind, uint64_t key)
{
    INVARIANT(lock_is_held(LOCK_ALLOCATIONS) && 2 * used <= capacity);
    size_t slot = home_of(key);
    while (table[slot].bytes &&
           (table[slot].key != key || (table[slot].kind == ALLOC_VMM) != (kind == ALLOC_VMM)))
        slot = after(slot);
    return slot;
}

static bool grow_if_full(void)
{
    if (2 * (used + 1) <= capacity)
        return true;
    size_t old_capacity = capacity;
    size_t new_capacity = capacity ? 2 * capacity : FIRST_CAPACITY;
    struct stats_block *old = table;
    struct stats_block *grown = calloc(new_capacity, sizeof *grown);
    if (!grown)
        return false;
    table = grown;
    capacity = new_capacity;
    for (size_t i = 0; i < old_capacity; i++)
        if (old[i].bytes)
            table[slot_of(old[i].kind, old[i].key)] = old[i];
    free(old);
    return true;
}

/* Moves later entries back into the hole, so that look-ups need no tombstones. */
static void remove_at(size_t hole)
{
    for (size_t slot = after(hole); table[slot].bytes; slot = after(slot)) {
        size_t from_home = (slot - home_of(table[slot].key)) & (capacity - 1);
        if (from_home >= ((slot - hole) & (capacity - 1))) {
            table[hole] = table[slot];
            hole = slot;
        }
    }
    table[hole].bytes = 0;
    used--;
}

static void subtract(struct stats_block block)
{
    level_change(&totals[block.kind].bytes, -(int64_t)block.bytes);
}

/* A block that cannot be remembered is left out of the live bytes, as its free would be. */
void allocations_put_back(struct stats_block block)
{
    if (!block.bytes)
        return;
    lock_take(&lock);
    if (grow_if_full()) {
        struct stats_block *slot = &table[slot_of(block.kind, block.key)];
        if (slot->bytes)
            subtract(*slot); /* freed where no hook saw it */
        else
            used++;
        *slot = block;
        level_change(&totals[block.kind].bytes, (int64_t)block.bytes);
    }
    lock_release(&lock);
}

void allocations_add(struct stats_block block, uint64_t elapsed_ns)
{
    relaxed_add(&totals[block.kind].count, 1);
    relaxed_add(&totals[block.kind].time_ns, elapsed_ns);
    allocations_put_back(block);
}

struct stats_block allocations_take(enum alloc_kind kind, uint64_t key)
{
    struct stats_block block = {.kind = kind};
    lock_take(&lock);
    size_t slot = used ? slot_of(kind, key) : 0;
    if (used && table[slot].bytes) {
        block = table[slot];
        subtract(block);
        remove_at(slot);
    }
    lock_release(&lock);
    return block;
}

void allocations_freed(struct stats_block block, uint64_t elapsed_ns)
{
    relaxed_add(&totals[block.kind].frees, block.bytes != 0);
    relaxed_add(&totals[block.kind].time_ns, elapsed_ns);
}

void allocations_drop_context(CUcontext context)
{
    lock_take(&lock);
    for (size_t slot = 0; slot < capacity; slot++) {
        while (table[slot].bytes && table[slot].owner == context) {
            subtract(table[slot]);
            remove_at(slot);
        }
    }
    lock_release(&lock);
}

uint64_t allocations_device_bytes(void)
{
    uint64_t bytes = 0;
    for (size_t kind = 0; kind < ALLOC_KIND_COUNT; kind++)
        bytes += kind == ALLOC_PINNED ? 0 : relaxed_load(&totals[kind].bytes.live);
    return bytes;
}

void allocations_fill(struct report *report)
{
    for (size_t kind = 0; kind < ALLOC_KIND_COUNT; kind++) {
        report->allocations[kind] = (struct report_allocations){
            .count = relaxed_load(&totals[kind].count),
            .frees = relaxed_load(&totals[kind].frees),
            .time_ns = relaxed_load(&totals[kind].time_ns),
            .live_bytes = relaxed_load(&totals[kind].bytes.live),
            .peak_bytes = relaxed_load(&totals[kind].bytes.peak),
        };
    }
}
