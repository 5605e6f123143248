#include "stats/records/event_pairs.h"

#include <pthread.h>

#include "common/clock.h"
#include "driver/driver.h"
#include "stats/records/counters.h"
#include "stats/records/pause_gate.h"

/* More than the driver lets a program queue on one stream. Events are made on first use. */
#define BRACKETS_MAX 2048

enum state {
    FREE,
    OPEN,   /* its call is in progress, and its thread owns it */
    CLOSED, /* the sampler retires it */
};

struct bracket {
    enum state state;
    struct bracket *next;
    struct queue *queue; /* NULL once dropped */
    struct feeder *feeder;
    CUcontext context; /* of the events */
    const struct device *device;
    CUevent start, end;
    bool has_start, has_end, behind_work, is_copy;
    enum activity activity;
    struct copy_timing timing;
};

/* Never held across a driver call. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct bracket brackets[BRACKETS_MAX];
static atomic_uint copies_outstanding;

static struct bracket *claim(const struct queue *queue, enum activity activity)
{
    struct bracket *found = NULL;
    pthread_mutex_lock(&lock);
    for (struct bracket *it = brackets; !found && it < brackets + BRACKETS_MAX; it++)
        if (it->state == FREE && (!it->context || it->context == queue->context))
            found = it;
    if (found) {
        *found = (struct bracket){.state = OPEN,
                                  .feeder = feeder_self(),
                                  .context = queue->context,
                                  .device = queue->device,
                                  .start = found->start,
                                  .end = found->end,
                                  .is_copy = activity_is_copy(activity),
                                  .activity = activity};
        relaxed_add(&copies_outstanding, found->is_copy);
    }
    pthread_mutex_unlock(&lock);
    return found;
}

static void release_locked(struct bracket *bracket)
{
    bracket->state = FREE;
    atomic_fetch_sub(&copies_outstanding, bracket->is_copy);
}

static bool record(CUevent *event, CUstream stream)
{
    if (!*event && driver.cuEventCreate(event, CU_EVENT_DEFAULT) != CUDA_SUCCESS) {
        *event = NULL;
        return false;
    }
    return driver.cuEventRecord(*event, stream) == CUDA_SUCCESS;
}

static struct bracket *open_inside_gate(struct queue *queue, enum activity activity,
                                        bool always_time)
{
    CUcontext current;
    if (driver.cuCtxGetCurrent(&current) != CUDA_SUCCESS || current != queue->context)
        return NULL;
    bool behind_work = always_time;
    if (!always_time) {
        /* A blocking stream also waits for the legacy one, whose answer covers both. */
        CUresult answer =
            driver.cuStreamQuery(queue->non_blocking ? queue->stream : CU_STREAM_LEGACY);
        if (answer != CUDA_SUCCESS && answer != CUDA_ERROR_NOT_READY)
            return NULL;
        behind_work = answer == CUDA_ERROR_NOT_READY;
    }
    struct bracket *bracket = claim(queue, activity);
    if (!bracket)
        return NULL;
    bracket->behind_work = behind_work;
    bracket->has_start = behind_work && record(&bracket->start, queue->stream);

    pthread_mutex_lock(&lock);
    if (behind_work && !bracket->has_start) {
        release_locked(bracket);
        bracket = NULL;
    } else {
        bracket->queue = queue;
        *(queue->first_bracket ? &queue->last_bracket->next : &queue->first_bracket) = bracket;
        queue->last_bracket = bracket;
    }
    pthread_mutex_unlock(&lock);
    return bracket;
}

struct bracket *bracket_open(struct queue *queue, enum activity activity, bool always_time)
{
    if (!gate_enter())
        return NULL;
    struct bracket *bracket =
        queue_is_watched(queue) ? open_inside_gate(queue, activity, always_time) : NULL;
    gate_leave();
    return bracket;
}

bool bracket_is_behind_work(const struct bracket *bracket)
{
    return bracket->behind_work;
}

void bracket_close(struct bracket *bracket, enum activity activity, bool still_queued,
                   struct copy_timing timing)
{
    bool has_end = false;
    if ((still_queued || timing.kind != TIMING_FINAL) && gate_enter()) {
        has_end = bracket->queue && record(&bracket->end, bracket->queue->stream);
        gate_leave();
    }
    pthread_mutex_lock(&lock);
    bracket->has_end = has_end;
    bracket->activity = activity;
    bracket->timing = timing;
    bracket->state = CLOSED;
    if (!bracket->queue)
        release_locked(bracket);
    pthread_mutex_unlock(&lock);
}

bool brackets_copy_outstanding(void)
{
    return relaxed_load(&copies_outstanding) != 0;
}

static void count_transfer(const struct bracket *bracket)
{
    const struct copy_timing *timing = &bracket->timing;
    float milliseconds;
    if (timing->kind == TIMING_FINAL || !bracket->has_start || !bracket->has_end ||
        driver.cuEventElapsedTime(&milliseconds, bracket->start, bracket->end) != CUDA_SUCCESS ||
        !(milliseconds > 0))
        return;
    uint64_t transfer_ns = (uint64_t)((double)milliseconds * (double)NS_PER_MS);
    if (timing->kind == TIMING_MISSING) {
        counters_copy_time(bracket->activity, timing->bytes, transfer_ns, 0);
        return;
    }
    if (transfer_ns > timing->call_ns)
        transfer_ns = timing->call_ns;
    counters_correct_transfer(bracket->activity, timing->transfer_ns, transfer_ns);
    counters_learn_rate(bracket->activity, timing->bytes, transfer_ns);
}

/* Reads only what the thread of an open bracket no longer writes. */
static struct bracket *peek(struct queue *queue, bool *is_closed, enum activity *activity)
{
    pthread_mutex_lock(&lock);
    struct bracket *bracket = queue->first_bracket;
    if (bracket) {
        *is_closed = bracket->state == CLOSED;
        *activity = bracket->activity;
    }
    pthread_mutex_unlock(&lock);
    return bracket;
}

bool brackets_poll(struct queue *queue, enum activity *activity, struct feeder **feeder)
{
    bool is_closed;
    struct bracket *bracket;
    while ((bracket = peek(queue, &is_closed, activity))) {
        if (!is_closed ||
            (bracket->has_end && driver.cuEventQuery(bracket->end) == CUDA_ERROR_NOT_READY)) {
            *feeder = bracket->feeder;
            return !bracket->has_start || driver.cuEventQuery(bracket->start) == CUDA_SUCCESS;
        }
        count_transfer(bracket);
        pthread_mutex_lock(&lock);
        queue->first_bracket = bracket->next;
        release_locked(bracket);
        pthread_mutex_unlock(&lock);
    }
    return false;
}

void brackets_drop_queue(struct queue *queue)
{
    pthread_mutex_lock(&lock);
    for (struct bracket *bracket = queue->first_bracket; bracket; bracket = bracket->next) {
        bracket->queue = NULL;
        if (bracket->state == CLOSED)
            release_locked(bracket);
    }
    queue->first_bracket = NULL;
    pthread_mutex_unlock(&lock);
}

void brackets_drop_device(const struct device *device, bool may_call_driver)
{
    for (struct bracket *bracket = brackets; bracket < brackets + BRACKETS_MAX; bracket++) {
        CUevent events[2] = {NULL, NULL};
        pthread_mutex_lock(&lock);
        if (bracket->context && (!device || bracket->device == device)) {
            events[0] = bracket->start;
            events[1] = bracket->end;
            bracket->start = bracket->end = NULL;
            bracket->context = NULL;
        }
        pthread_mutex_unlock(&lock);
        for (size_t i = 0; i < 2; i++)
            if (events[i] && may_call_driver)
                driver.cuEventDestroy_v2(events[i]);
    }
}
