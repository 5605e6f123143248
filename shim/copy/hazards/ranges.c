#include "copy/hazards/ranges.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "common/hot.h"
#include "driver/driver.h"

struct range {
    uint64_t start;
    uint64_t end;
    CUcontext context;
};

struct ranges {
    pthread_mutex_t lock; /* a leaf: no driver call is made under it */
    struct range *items;  /* oldest first */
    size_t count;
    size_t capacity;
    bool is_incomplete;
};

HOT_DATA struct ranges pinned_ranges = {.lock = PTHREAD_MUTEX_INITIALIZER};
struct ranges imported_ranges = {.lock = PTHREAD_MUTEX_INITIALIZER};

static bool make_room(struct ranges *ranges)
{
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
    pthread_mutex_lock(&ranges->lock);
    if (make_room(ranges))
        ranges->items[ranges->count++] = (struct range){start, start + bytes, context};
    else
        ranges->is_incomplete = true;
    pthread_mutex_unlock(&ranges->lock);
}

void ranges_remove(struct ranges *ranges, uint64_t start)
{
    /* The oldest match: another thread may already have been given the same address again. */
    pthread_mutex_lock(&ranges->lock);
    for (size_t i = 0; i < ranges->count; i++) {
        struct range *range = &ranges->items[i];
        if (range->start == start) {
            ranges->count--;
            memmove(range, range + 1, (ranges->count - i) * sizeof *range);
            break;
        }
    }
    pthread_mutex_unlock(&ranges->lock);
}

void ranges_drop_context(struct ranges *ranges, CUcontext context)
{
    pthread_mutex_lock(&ranges->lock);
    size_t kept = 0;
    for (size_t i = 0; i < ranges->count; i++)
        if (ranges->items[i].context != context)
            ranges->items[kept++] = ranges->items[i];
    ranges->count = kept;
    pthread_mutex_unlock(&ranges->lock);
}

HOT bool ranges_overlap(struct ranges *ranges, uint64_t start, size_t bytes)
{
    pthread_mutex_lock(&ranges->lock);
    bool overlaps = ranges->is_incomplete;
    for (size_t i = 0; i < ranges->count && !overlaps; i++)
        overlaps = ranges->items[i].start < start + bytes && start < ranges->items[i].end;
    pthread_mutex_unlock(&ranges->lock);
    return overlaps;
}
