#include "stats/records/event_pairs.h"

#include "common/clock.h"
#include "common/lock.h"
#include "common/numbers.h"
#include "driver/driver.h"
#include "stats/records/counters.h"
#include "stats/records/pause_gate.h"

/* More than the driver lets a program queue on one stream. Events are made on first use. */
#define PAIRS_MAX 2048

enum state {
    FREE,
    OPEN,   /* its call is in progress, and its thread owns it */
    CLOSED, /* the sampler retires it */
};

struct event_pair {
    enum state state;
    struct event_pair *next;
    struct watched_stream *stream; /* NULL once dropped */
    struct program_thread *thread;
    CUcontext context; /* of the events */
    const struct device *device;
    CUevent start, end;
    bool has_start, has_end, behind_work, is_copy;
    enum activity activity;
    struct copy_timing timing;
};

static struct lock lock = LOCK_INITIALIZER(LOCK_EVENT_PAIRS);
static struct event_pair pairs[PAIRS_MAX];
static atomic_uint copies_outstanding;

static struct event_pair *claim(const struct watched_stream *stream, enum activity activity)
{
    struct event_pair *found = NULL;
    lock_take(&lock);
    for (struct event_pair *it = pairs; !found && it < pairs + PAIRS_MAX; it++)
        if (it->state == FREE && (!it->context || it->context == stream->context))
            found = it;
    if (found) {
        *found = (struct event_pair){.state = OPEN,
                                     .thread = threads_self(),
                                     .context = stream->context,
                                     .device = stream->device,
                                     .start = found->start,
                                     .end = found->end,
                                     .is_copy = activity_is_copy(activity),
                                     .activity = activity};
        relaxed_add(&copies_outstanding, found->is_copy);
    }
    lock_release(&lock);
    return found;
}

static void release_locked(struct event_pair *pair)
{
    INVARIANT(lock_is_held(LOCK_EVENT_PAIRS) && pair->state != FREE);
    pair->state = FREE;
    atomic_fetch_sub(&copies_outstanding, pair->is_copy);
}

static bool record(CUevent *event, CUstream handle)
{
    INVARIANT(lock_is_held(LOCK_PAUSE_GATE) && !lock_is_held(LOCK_EVENT_PAIRS));
    if (!*event && driver.cuEventCreate(event, CU_EVENT_DEFAULT) != CUDA_SUCCESS) {
        *event = NULL;
        return false;
    }
    return driver.cuEventRecord(*event, handle) == CUDA_SUCCESS;
}

static struct event_pair *open_inside_gate(struct watched_stream *stream, enum activity activity,
                                           bool always_time)
{
    CUcontext current;
    if (driver.cuCtxGetCurrent(&current) != CUDA_SUCCESS || current != stream->context)
        return NULL;
    bool behind_work = always_time;
    if (!always_time) {
        /* A blocking stream also waits for the legacy one, whose answer covers both. */
        CUresult answer =
            driver.cuStreamQuery(stream->non_blocking ? stream->handle : CU_STREAM_LEGACY);
        if (answer != CUDA_SUCCESS && answer != CUDA_ERROR_NOT_READY)
            return NULL;
        behind_work = answer == CUDA_ERROR_NOT_READY;
    }
    struct event_pair *pair = claim(stream, activity);
    if (!pair)
        return NULL;
    pair->behind_work = behind_work;
    pair->has_start = behind_work && record(&pair->start, stream->handle);

    lock_take(&lock);
    if (behind_work && !pair->has_start) {
        release_locked(pair);
        pair = NULL;
    } else {
        pair->stream = stream;
        *(stream->first_pair ? &stream->last_pair->next : &stream->first_pair) = pair;
        stream->last_pair = pair;
    }
    lock_release(&lock);
    return pair;
}

struct event_pair *event_pairs_open(struct watched_stream *stream, enum activity activity,
                                    bool always_time)
{
    if (!pause_gate_enter())
        return NULL;
    struct event_pair *pair =
        streams_is_watched(stream) ? open_inside_gate(stream, activity, always_time) : NULL;
    pause_gate_leave();
    return pair;
}

bool event_pairs_is_behind_work(const struct event_pair *pair)
{
    return pair->behind_work;
}

void event_pairs_close(struct event_pair *pair, enum activity activity, bool still_queued,
                       struct copy_timing timing)
{
    bool has_end = false;
    if ((still_queued || timing.kind != TIMING_FINAL) && pause_gate_enter()) {
        has_end = pair->stream && record(&pair->end, pair->stream->handle);
        pause_gate_leave();
    }
    lock_take(&lock);
    pair->has_end = has_end;
    pair->activity = activity;
    pair->timing = timing;
    pair->state = CLOSED;
    if (!pair->stream)
        release_locked(pair);
    lock_release(&lock);
}

bool event_pairs_copy_outstanding(void)
{
    return relaxed_load(&copies_outstanding) != 0;
}

static void count_transfer(const struct event_pair *pair)
{
    const struct copy_timing *timing = &pair->timing;
    float milliseconds;
    if (timing->kind == TIMING_FINAL || !pair->has_start || !pair->has_end ||
        driver.cuEventElapsedTime(&milliseconds, pair->start, pair->end) != CUDA_SUCCESS ||
        !(milliseconds > 0))
        return;
    uint64_t transfer_ns = (uint64_t)((double)milliseconds * (double)NS_PER_MS);
    if (timing->kind == TIMING_MISSING) {
        counters_copy_time(pair->activity, timing->bytes, transfer_ns, 0);
        return;
    }
    transfer_ns = min_u64(transfer_ns, timing->call_ns);
    counters_correct_transfer(pair->activity, timing->transfer_ns, transfer_ns);
    counters_learn_rate(pair->activity, timing->bytes, transfer_ns);
}

/* The stream's oldest pair. Its thread may still be closing it, so the two fields that closing
 * changes are copied under the lock. */
static struct event_pair *peek(struct watched_stream *stream, bool *is_closed,
                               enum activity *activity)
{
    lock_take(&lock);
    struct event_pair *pair = stream->first_pair;
    if (pair) {
        *is_closed = pair->state == CLOSED;
        *activity = pair->activity;
    }
    lock_release(&lock);
    return pair;
}

bool event_pairs_poll(struct watched_stream *stream, enum activity *activity,
                      struct program_thread **thread)
{
    bool is_closed;
    struct event_pair *pair;
    while ((pair = peek(stream, &is_closed, activity))) {
        if (!is_closed ||
            (pair->has_end && driver.cuEventQuery(pair->end) == CUDA_ERROR_NOT_READY)) {
            *thread = pair->thread;
            return !pair->has_start || driver.cuEventQuery(pair->start) == CUDA_SUCCESS;
        }
        count_transfer(pair);
        lock_take(&lock);
        stream->first_pair = pair->next;
        release_locked(pair);
        lock_release(&lock);
    }
    return false;
}

void event_pairs_drop_stream(struct watched_stream *stream)
{
    lock_take(&lock);
    for (struct event_pair *pair = stream->first_pair; pair; pair = pair->next) {
        pair->stream = NULL;
        if (pair->state == CLOSED)
            release_locked(pair);
    }
    stream->first_pair = NULL;
    lock_release(&lock);
}

void event_pairs_drop_ending(struct ending ending, bool may_call_driver)
{
    INVARIANT(pause_gate_is_shut());
    for (struct event_pair *pair = pairs; pair < pairs + PAIRS_MAX; pair++) {
        CUevent events[2] = {NULL, NULL};
        lock_take(&lock);
        if (pair->context && ending_covers(ending, pair->device, pair->context)) {
            events[0] = pair->start;
            events[1] = pair->end;
            pair->start = pair->end = NULL;
            pair->context = NULL;
        }
        lock_release(&lock);
        for (size_t i = 0; i < 2; i++)
            if (events[i] && may_call_driver)
                driver.cuEventDestroy_v2(events[i]);
    }
}
