#include "copy/hazards/ranges.h"

#include <stdlib.h>
#include <string.h>

#include "common/lock.h"
#include "driver/driver.h"

struct range {
    uint64_t start;
    uint64_t end;
    CUcontext context;
};

struct ranges {
    struct lock lock;
    struct range *items; /* oldest first */
    size_t count;
    size_t capacity;
    bool is_incomplete; /* a range was lost for lack of memory */
};

struct ranges pinned_ranges = {.lock = LOCK_INITIALIZER(LOCK_RANGES)};
struct ranges imported_ranges = {.lock = LOCK_INITIALIZER(LOCK_RANGES)};

static bool ensure_capacity(struct ranges *ranges)
{
    INVARIANT(lock_is_held(LOCK_RANGES) && ranges->count <= ranges->capacity);
    if (ranges->count < ranges->capacity)
        return true;
    size_t capacity = ranges->capacity * 2 + 16;
    struct range *items = realloc(ranges->items, capacity * sizeof *items);
    if (!items)
        return false;
    ranges->items = items;
    ranges->capacity = capacity;
    return true;
}

void ranges_add(struct ranges *ranges, uint64_t start, size_t bytes)
{
    CUcontext context = NULL;
    driver.cuCtxGetCurrent(&context);
    lock_take(&ranges->lock);
    if (ensure_capacity(ranges))
        ranges->items[ranges->count++] = (struct range){start, start + bytes, context};
    else
        ranges->is_incomplete = true;
    lock_release(&ranges->lock);
}

void ranges_remove(struct ranges *ranges, uint64_t start)
{
    /* The oldest match: another thread may already have been given the same address again. */
    lock_take(&ranges->lock);
    for (size_t i = 0; i < ranges->count; i++) {
        struct range *range = &ranges->items[i];
        if (range->start == start) {
            ranges->count--;
            memmove(range, range + 1, (ranges->count - i) * sizeof *range);
            break;
        }
    }
    lock_release(&ranges->lock);
}

void ranges_drop_context(struct ranges *ranges, CUcontext context)
{
    lock_take(&ranges->lock);
    size_t kept = 0;
    for (size_t i = 0; i < ranges->count; i++)
        if (ranges->items[i].context != context)
            ranges->items[kept++] = ranges->items[i];
    ranges->count = kept;
    lock_release(&ranges->lock);
}

static inline bool any_overlaps(const struct ranges *ranges, uint64_t start, size_t bytes)
{
    for (size_t i = 0; i < ranges->count; i++)
        if (ranges->items[i].start < start + bytes && start < ranges->items[i].end)
            return true;
    return false;
}

bool ranges_surely_overlap(struct ranges *ranges, uint64_t start, size_t bytes)
{
    if (!lock_try(&ranges->lock))
        return false;
    bool overlaps = any_overlaps(ranges, start, bytes);
    lock_release(&ranges->lock);
    return overlaps;
}

bool ranges_overlap(struct ranges *ranges, uint64_t start, size_t bytes)
{
    lock_take(&ranges->lock);
    bool overlaps = ranges->is_incomplete || any_overlaps(ranges, start, bytes);
    lock_release(&ranges->lock);
    return overlaps;
}
