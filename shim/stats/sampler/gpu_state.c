#include "stats/sampler/gpu_state.h"

#include "common/clock.h"
#include "driver/driver.h"
#include "stats/records/event_pairs.h"

#define RECENT_LAUNCH_NS NS_PER_S

/* One context's queues, its legacy one among them. */
struct family {
    struct queue *legacy;
    struct queue **members;
    size_t count;
    struct gpu_state *state;
    uint64_t now_ns;
};

static void raise_to(struct gpu_state *state, struct gpu_state found)
{
    if (found.kind > state->kind)
        *state = found;
}

static bool has_kernels(struct queue *queue)
{
    return relaxed_load(&queue->launched) != relaxed_load(&queue->finished);
}

/* Whether the answer for `asked` speaks for `member`. */
static bool covers(const struct queue *asked, const struct queue *member)
{
    return member == asked || (asked == asked->legacy && !member->non_blocking);
}

/* A busy stream is computing, unless no kernel can be left on it and a copy can. One that has only
 * ever copied is waiting for an event. */
static struct gpu_state explain_busy(const struct family *family, const struct queue *asked)
{
    struct gpu_state found = {.kind = GPU_IDLE};
    bool ever_launched = false;
    for (size_t i = 0; i < family->count; i++) {
        struct queue *member = family->members[i];
        if (!covers(asked, member))
            continue;
        if (has_kernels(member))
            return (struct gpu_state){.kind = GPU_COMPUTING};
        ever_launched |= member->seen_launched != 0;
        if (family->now_ns < relaxed_load(&member->loose_copy_until_ns))
            found =
                (struct gpu_state){.kind = GPU_COPYING, .copy = relaxed_load(&member->loose_copy)};
    }
    if (found.kind == GPU_IDLE && ever_launched)
        found.kind = GPU_COMPUTING; /* a memset, or a copy within the device */
    return found;
}

static void ask(const struct family *family, const struct queue *queue)
{
    if (family->state->kind == GPU_COMPUTING)
        return;
    CUresult answer = driver.cuStreamQuery(queue->stream);
    if (answer == CUDA_ERROR_NOT_READY) {
        raise_to(family->state, explain_busy(family, queue));
    } else if (answer == CUDA_SUCCESS) {
        for (size_t i = 0; i < family->count; i++)
            if (covers(queue, family->members[i]))
                relaxed_store(&family->members[i]->finished, family->members[i]->seen_launched);
    } else {
        raise_to(family->state, (struct gpu_state){.kind = GPU_UNKNOWN});
    }
}

/* Returns whether a stream that the legacy one waits for is within a bracket. */
static bool poll_brackets(const struct family *family)
{
    bool any_blocking = false;
    for (size_t i = 0; i < family->count; i++) {
        struct queue *queue = family->members[i];
        uint64_t launched = relaxed_load(&queue->launched);
        if (launched != queue->seen_launched)
            queue->last_launch_ns = family->now_ns;
        queue->seen_launched = launched;

        struct gpu_state found = {.kind = GPU_COPYING};
        queue->stalled = brackets_poll(queue, &found.copy, &found.copier);
        if (queue->stalled && activity_is_copy(found.copy))
            raise_to(family->state, found);
        any_blocking |= queue->stalled && !queue->non_blocking;
    }
    return any_blocking;
}

static void read_family(const struct family *family)
{
    if (driver.cuCtxSetCurrent(family->legacy->context) != CUDA_SUCCESS) {
        raise_to(family->state, (struct gpu_state){.kind = GPU_UNKNOWN});
        return;
    }
    /* The legacy stream answers for all blocking ones, unless one of them is busy with a copy:
     * then they are asked one by one. While the legacy stream itself copies, none of them runs. */
    bool one_by_one = poll_brackets(family);
    if (!one_by_one)
        ask(family, family->legacy);
    for (size_t i = 0; i < family->count; i++) {
        struct queue *queue = family->members[i];
        if (queue->stalled || queue == family->legacy ||
            (!queue->non_blocking && (!one_by_one || family->legacy->stalled)))
            continue;
        if (queue->stream != CU_STREAM_PER_THREAD)
            ask(family, queue);
        else if (has_kernels(queue) && family->now_ns - queue->last_launch_ns < RECENT_LAUNCH_NS)
            family->state->kind = GPU_COMPUTING; /* only its own thread could ask */
    }
}

struct gpu_state gpu_state_read(const struct device *device, uint64_t now_ns)
{
    static struct queue *queues[QUEUES_MAX];
    static struct queue *members[QUEUES_MAX];
    struct gpu_state state = {.kind = GPU_IDLE};
    size_t count = queues_list(device, queues);
    for (size_t i = 0; i < count; i++) {
        if (queues[i]->legacy != queues[i])
            continue;
        struct family family = {queues[i], members, 0, &state, now_ns};
        for (size_t j = 0; j < count; j++)
            if (queues[j]->legacy == family.legacy)
                members[family.count++] = queues[j];
        read_family(&family);
    }
    for (size_t i = 0; i < count; i++)
        state.streams_with_kernels += has_kernels(queues[i]);
    if (count)
        driver.cuCtxSetCurrent(NULL);
    return state;
}
