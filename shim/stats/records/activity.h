/* What a thread or a stream is occupied with, as one integer that threads can share without a
 * lock. */
#ifndef FEEDSHIM_STATS_RECORDS_ACTIVITY_H
#define FEEDSHIM_STATS_RECORDS_ACTIVITY_H

#include <stdbool.h>

#include "report/model.h"

enum activity {
    ACTIVITY_NONE,
    ACTIVITY_HOST_WAITING,
    ACTIVITY_HOST_RUNNING,
    ACTIVITY_SYNC,
    ACTIVITY_ALLOC,
    ACTIVITY_FREE,
    ACTIVITY_FIRST_COPY, /* then one for each direction and class */
    ACTIVITY_COUNT = ACTIVITY_FIRST_COPY + DIRECTION_COUNT * COPY_CLASS_COUNT,
};

static inline enum activity activity_of_copy(enum direction direction, enum copy_class class)
{
    return ACTIVITY_FIRST_COPY + direction * COPY_CLASS_COUNT + class;
}

static inline bool activity_is_copy(enum activity activity)
{
    return activity >= ACTIVITY_FIRST_COPY;
}

static inline enum direction activity_direction(enum activity copy)
{
    return (copy - ACTIVITY_FIRST_COPY) / COPY_CLASS_COUNT;
}

static inline enum copy_class activity_class(enum activity copy)
{
    return (copy - ACTIVITY_FIRST_COPY) % COPY_CLASS_COUNT;
}

static inline bool activity_is_small_copy(enum activity activity)
{
    return activity_is_copy(activity) && activity_class(activity) == COPY_SMALL;
}

static inline enum cause activity_cause(enum activity activity)
{
    if (activity_is_copy(activity))
        return activity_direction(activity) == DIRECTION_UPLOAD ? CAUSE_UPLOAD : CAUSE_DOWNLOAD;
    if (activity == ACTIVITY_ALLOC || activity == ACTIVITY_FREE)
        return CAUSE_ALLOCATION;
    return activity == ACTIVITY_HOST_WAITING ? CAUSE_HOST_WAITING : CAUSE_HOST_RUNNING;
}

#endif
