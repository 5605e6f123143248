#include "stats/records/streams.h"

#include "common/clock.h"
#include "common/lock.h"
#include "driver/driver.h"
#include "stats/records/pause_gate.h"
#include "stats/records/threads.h"

/* A key lies within this many slots of its hash, so removal needs no tombstone. */
#define REACH 16
#define RETRY_NS (20 * NS_PER_MS)

static _Atomic uint64_t keys[STREAMS_MAX]; /* 0: free */
static struct watched_stream streams[STREAMS_MAX];
/* Lets the sampler skip other devices' slots, which may be rewritten while it reads. */
static _Atomic(const struct device *) owners[STREAMS_MAX];
static atomic_uint watched_count;
static struct lock lock = LOCK_INITIALIZER(LOCK_STREAMS);

static bool is_implicit(CUstream handle)
{
    return handle == CU_STREAM_LEGACY || handle == CU_STREAM_PER_THREAD;
}

/* The legacy and per-thread streams have the same handle in every context, so their key is the
 * context, tagged in high bits that no address uses. */
static inline uint64_t key_of(CUstream handle, CUcontext context)
{
    if (!is_implicit(handle))
        return (uintptr_t)handle;
    uint64_t tag = handle == CU_STREAM_LEGACY ? 1 : 2 + threads_index(threads_self());
    return (uintptr_t)context ^ tag << 52;
}

static size_t slot_of(uint64_t key, size_t step)
{
    return ((key * UINT64_C(0x9e3779b97f4a7c15) >> 54) + step) % STREAMS_MAX;
}

static inline struct watched_stream *look_up(uint64_t key)
{
    for (size_t step = 0; step < REACH; step++) {
        size_t slot = slot_of(key, step);
        if (atomic_load_explicit(&keys[slot], memory_order_acquire) == key)
            return &streams[slot];
    }
    return NULL;
}

struct watched_stream *streams_find(CUstream handle)
{
    CUcontext context = NULL;
    if (is_implicit(handle) && driver.cuCtxGetCurrent(&context) != CUDA_SUCCESS)
        return NULL;
    return look_up(key_of(handle, context));
}

static struct watched_stream *insert(const struct watched_stream *model)
{
    INVARIANT(lock_is_held(LOCK_PAUSE_GATE));
    uint64_t key = key_of(model->handle, model->context);
    lock_take(&lock);
    struct watched_stream *stream = look_up(key);
    for (size_t step = 0; !stream && step < REACH; step++) {
        size_t slot = slot_of(key, step);
        if (relaxed_load(&keys[slot]) != 0)
            continue;
        stream = &streams[slot];
        *stream = *model;
        if (!stream->legacy)
            stream->legacy = stream;
        atomic_store(&owners[slot], stream->device);
        atomic_store(&keys[slot], key);
        watched_count++;
    }
    lock_release(&lock);
    return stream;
}

static struct watched_stream *describe_and_insert(CUstream handle)
{
    struct watched_stream model = {.handle = CU_STREAM_LEGACY};
    unsigned flags = 0;
    bool known = is_implicit(handle)
                     ? driver.cuCtxGetCurrent(&model.context) == CUDA_SUCCESS
                     : driver.cuStreamGetCtx(handle, &model.context) == CUDA_SUCCESS &&
                           driver.cuStreamGetFlags(handle, &flags) == CUDA_SUCCESS;
    if (!known || !model.context)
        return NULL;
    model.device = device_of_context(model.context);
    model.legacy = model.device ? insert(&model) : NULL;
    if (!model.legacy)
        return NULL;
    model.handle = handle;
    model.non_blocking = flags & CU_STREAM_NON_BLOCKING;
    return insert(&model);
}

struct watched_stream *streams_add(CUstream handle)
{
    if (!pause_gate_enter())
        return NULL;
    struct watched_stream *stream = describe_and_insert(handle);
    pause_gate_leave();
    return stream;
}

size_t streams_list(const struct device *device, struct watched_stream **list)
{
    size_t count = 0;
    for (size_t slot = 0; slot < STREAMS_MAX; slot++)
        if (atomic_load_explicit(&owners[slot], memory_order_acquire) == device)
            list[count++] = &streams[slot];
    return count;
}

static void remove_stream(struct watched_stream *stream, streams_drop_fn *on_drop)
{
    INVARIANT(pause_gate_is_shut() && lock_is_held(LOCK_STREAMS));
    if (on_drop)
        on_drop(stream);
    watched_count--;
    atomic_store(&owners[stream - streams], NULL);
    atomic_store(&keys[stream - streams], 0);
}

void streams_drop(CUstream handle, streams_drop_fn *on_drop)
{
    if (!handle || is_implicit(handle))
        return;
    lock_take(&lock);
    struct watched_stream *stream = look_up(key_of(handle, NULL));
    if (stream)
        remove_stream(stream, on_drop);
    lock_release(&lock);
}

const struct device *streams_device_of(CUcontext context)
{
    const struct watched_stream *legacy = look_up(key_of(CU_STREAM_LEGACY, context));
    return legacy ? atomic_load(&owners[legacy - streams]) : NULL;
}

void streams_drop_ending(struct ending ending, streams_drop_fn *on_drop)
{
    lock_take(&lock);
    for (size_t slot = 0; slot < STREAMS_MAX; slot++)
        if (relaxed_load(&keys[slot]) != 0 &&
            ending_covers(ending, streams[slot].device, streams[slot].context))
            remove_stream(&streams[slot], on_drop);
    lock_release(&lock);
}

static bool is_spent(struct watched_stream *stream, uint64_t now_ns)
{
    return stream != stream->legacy &&
           relaxed_load(&stream->launched) == relaxed_load(&stream->finished) &&
           !stream->first_pair && relaxed_load(&stream->unpaired_copy_until_ns) < now_ns;
}

void streams_make_room(void)
{
    static uint64_t due_ns;
    if (relaxed_load(&watched_count) < STREAMS_MAX / 2 || clock_now_ns() < due_ns)
        return;
    uint64_t now_ns = clock_now_ns();
    /* A stream's pairs are added inside the gate, and dropped under the lock. */
    if (pause_gate_shut_if_empty()) {
        lock_take(&lock);
        for (size_t slot = 0; slot < STREAMS_MAX; slot++)
            if (relaxed_load(&keys[slot]) != 0 && is_spent(&streams[slot], now_ns))
                remove_stream(&streams[slot], NULL);
        lock_release(&lock);
        pause_gate_reopen();
    }
    /* Launches go unseen while the gate is shut, so a vain try is not repeated at once. */
    if (relaxed_load(&watched_count) >= STREAMS_MAX / 2)
        due_ns = now_ns + RETRY_NS;
}
