#include "stats/records/streams.h"

#include <pthread.h>

#include "common/hot.h"
#include "driver/driver.h"
#include "stats/records/event_pairs.h"
#include "stats/records/pause_gate.h"
#include "stats/records/threads.h"

/* A key lies within this many slots of its hash, so removal needs no tombstone. */
#define REACH 16

static _Atomic uint64_t keys[QUEUES_MAX]; /* 0: free */
static struct queue queues[QUEUES_MAX];
/* Lets the sampler pass over other devices' queues, which may come and go under its eyes. */
static _Atomic(const struct device *) owners[QUEUES_MAX];
/* For adding and removing. Taken before the brackets' lock; never held across a driver call. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static bool is_implicit(CUstream stream)
{
    return stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD;
}

/* Implicit streams are named by their context, with a tag in bits that no handle uses. */
static inline uint64_t key_of(CUstream stream, CUcontext context)
{
    if (!is_implicit(stream))
        return (uintptr_t)stream;
    uint64_t tag = stream == CU_STREAM_LEGACY ? 1 : 2 + feeder_index(feeder_self());
    return (uintptr_t)context ^ tag << 52;
}

static size_t slot_of(uint64_t key, size_t step)
{
    return ((key * UINT64_C(0x9e3779b97f4a7c15) >> 54) + step) % QUEUES_MAX;
}

static inline struct queue *look_up(uint64_t key)
{
    for (size_t step = 0; step < REACH; step++) {
        size_t slot = slot_of(key, step);
        if (atomic_load_explicit(&keys[slot], memory_order_acquire) == key)
            return &queues[slot];
    }
    return NULL;
}

HOT struct queue *queue_find(CUstream stream)
{
    CUcontext context = NULL;
    if (is_implicit(stream) && driver.cuCtxGetCurrent(&context) != CUDA_SUCCESS)
        return NULL;
    return look_up(key_of(stream, context));
}

static struct queue *insert(const struct queue *model)
{
    uint64_t key = key_of(model->stream, model->context);
    pthread_mutex_lock(&lock);
    struct queue *queue = look_up(key);
    for (size_t step = 0; !queue && step < REACH; step++) {
        size_t slot = slot_of(key, step);
        if (relaxed_load(&keys[slot]) != 0)
            continue;
        queue = &queues[slot];
        *queue = *model;
        if (!queue->legacy)
            queue->legacy = queue;
        atomic_store(&owners[slot], queue->device);
        atomic_store(&keys[slot], key);
    }
    pthread_mutex_unlock(&lock);
    return queue;
}

static struct queue *describe_and_insert(CUstream stream)
{
    struct queue model = {.stream = CU_STREAM_LEGACY};
    unsigned flags = 0;
    bool known = is_implicit(stream)
                     ? driver.cuCtxGetCurrent(&model.context) == CUDA_SUCCESS
                     : driver.cuStreamGetCtx(stream, &model.context) == CUDA_SUCCESS &&
                           driver.cuStreamGetFlags(stream, &flags) == CUDA_SUCCESS;
    if (!known || !model.context)
        return NULL;
    model.device = device_of_context(model.context);
    model.legacy = model.device ? insert(&model) : NULL;
    if (!model.legacy)
        return NULL;
    model.stream = stream;
    model.non_blocking = flags & CU_STREAM_NON_BLOCKING;
    return insert(&model);
}

struct queue *queue_add(CUstream stream)
{
    if (!gate_enter())
        return NULL;
    struct queue *queue = describe_and_insert(stream);
    gate_leave();
    return queue;
}

size_t queues_list(const struct device *device, struct queue **list)
{
    size_t count = 0;
    for (size_t slot = 0; slot < QUEUES_MAX; slot++)
        if (atomic_load_explicit(&owners[slot], memory_order_acquire) == device)
            list[count++] = &queues[slot];
    return count;
}

static void remove_queue(struct queue *queue)
{
    brackets_drop_queue(queue);
    atomic_store(&owners[queue - queues], NULL);
    atomic_store(&keys[queue - queues], 0);
}

void queues_drop_stream(CUstream stream)
{
    if (!stream || is_implicit(stream))
        return;
    pthread_mutex_lock(&lock);
    struct queue *queue = look_up(key_of(stream, NULL));
    if (queue)
        remove_queue(queue);
    pthread_mutex_unlock(&lock);
}

const struct device *queues_device_of(CUcontext context)
{
    const struct queue *legacy = look_up(key_of(CU_STREAM_LEGACY, context));
    return legacy ? atomic_load(&owners[legacy - queues]) : NULL;
}

void queues_drop_device(const struct device *device)
{
    pthread_mutex_lock(&lock);
    for (size_t slot = 0; slot < QUEUES_MAX; slot++)
        if (relaxed_load(&keys[slot]) != 0 && (!device || queues[slot].device == device))
            remove_queue(&queues[slot]);
    pthread_mutex_unlock(&lock);
}
