#include "stats/sampler/gpu_state.h"

#include "common/clock.h"
#include "common/lock.h"
#include "driver/driver.h"
#include "stats/records/event_pairs.h"

#define RECENT_LAUNCH_NS NS_PER_S

/* One context's watched streams, its legacy stream among them. */
struct stream_group {
    struct watched_stream *legacy;
    struct watched_stream **members;
    size_t count;
    struct gpu_state *state;
    uint64_t now_ns;
};

static void raise_to(struct gpu_state *state, struct gpu_state found)
{
    if (found.kind > state->kind)
        *state = found;
}

static bool has_kernels(struct watched_stream *stream)
{
    return relaxed_load(&stream->launched) != relaxed_load(&stream->finished);
}

/* Whether cuStreamQuery on `asked` also covers `member`: the legacy stream covers blocking ones. */
static bool covers(const struct watched_stream *asked, const struct watched_stream *member)
{
    return member == asked || (asked == asked->legacy && !member->non_blocking);
}

/* Explains CUDA_ERROR_NOT_READY. The stream is computing, unless all its kernels are known to have
 * finished and a copy may still run. One that never had a kernel is waiting for an event: idle. */
static struct gpu_state explain_busy(const struct stream_group *group,
                                     const struct watched_stream *asked)
{
    struct gpu_state found = {.kind = GPU_IDLE};
    bool ever_launched = false;
    for (size_t i = 0; i < group->count; i++) {
        struct watched_stream *member = group->members[i];
        if (!covers(asked, member))
            continue;
        if (has_kernels(member))
            return (struct gpu_state){.kind = GPU_COMPUTING};
        ever_launched |= member->seen_launched != 0;
        if (group->now_ns < relaxed_load(&member->unpaired_copy_until_ns))
            found = (struct gpu_state){.kind = GPU_COPYING,
                                       .copy = relaxed_load(&member->unpaired_copy)};
    }
    if (found.kind == GPU_IDLE && ever_launched)
        found.kind = GPU_COMPUTING; /* a memset, or a copy within the device */
    return found;
}

static void ask(const struct stream_group *group, const struct watched_stream *stream)
{
    if (group->state->kind == GPU_COMPUTING)
        return;
    CUresult answer = driver.cuStreamQuery(stream->handle);
    if (answer == CUDA_ERROR_NOT_READY) {
        raise_to(group->state, explain_busy(group, stream));
    } else if (answer == CUDA_SUCCESS) {
        for (size_t i = 0; i < group->count; i++)
            if (covers(stream, group->members[i]))
                relaxed_store(&group->members[i]->finished, group->members[i]->seen_launched);
    } else {
        raise_to(group->state, (struct gpu_state){.kind = GPU_UNKNOWN});
    }
}

/* Returns whether the legacy stream, or one that it waits for, is between the events of a pair. */
static bool poll_pairs(const struct stream_group *group)
{
    bool any_blocking = false;
    for (size_t i = 0; i < group->count; i++) {
        struct watched_stream *stream = group->members[i];
        uint64_t launched = relaxed_load(&stream->launched);
        if (launched != stream->seen_launched)
            stream->last_launch_ns = group->now_ns;
        stream->seen_launched = launched;

        struct gpu_state found = {.kind = GPU_COPYING};
        stream->is_within_pair = event_pairs_poll(stream, &found.copy, &found.copier);
        if (stream->is_within_pair && activity_is_copy(found.copy))
            raise_to(group->state, found);
        any_blocking |= stream->is_within_pair && !stream->non_blocking;
    }
    return any_blocking;
}

static void read_group(const struct stream_group *group)
{
    if (driver.cuCtxSetCurrent(group->legacy->context) != CUDA_SUCCESS) {
        raise_to(group->state, (struct gpu_state){.kind = GPU_UNKNOWN});
        return;
    }
    /* The legacy stream answers for all blocking ones, unless one of them is busy with a copy:
     * then they are asked one by one. While the legacy stream itself copies, none of them runs. */
    bool one_by_one = poll_pairs(group);
    if (!one_by_one)
        ask(group, group->legacy);
    for (size_t i = 0; i < group->count; i++) {
        struct watched_stream *stream = group->members[i];
        if (stream->is_within_pair || stream == group->legacy ||
            (!stream->non_blocking && (!one_by_one || group->legacy->is_within_pair)))
            continue;
        if (stream->handle != CU_STREAM_PER_THREAD)
            ask(group, stream);
        else if (has_kernels(stream) && group->now_ns - stream->last_launch_ns < RECENT_LAUNCH_NS)
            group->state->kind = GPU_COMPUTING; /* only its own thread could query it */
    }
}

struct gpu_state gpu_state_read(const struct device *device, uint64_t now_ns)
{
    INVARIANT(lock_is_held(LOCK_PAUSE_GATE));
    static struct watched_stream *streams[STREAMS_MAX];
    static struct watched_stream *members[STREAMS_MAX];
    struct gpu_state state = {.kind = GPU_IDLE};
    size_t count = streams_list(device, streams);
    for (size_t i = 0; i < count; i++) {
        if (streams[i]->legacy != streams[i])
            continue;
        struct stream_group group = {streams[i], members, 0, &state, now_ns};
        for (size_t j = 0; j < count; j++)
            if (streams[j]->legacy == group.legacy)
                members[group.count++] = streams[j];
        read_group(&group);
    }
    for (size_t i = 0; i < count; i++)
        state.streams_with_kernels += has_kernels(streams[i]);
    if (count)
        driver.cuCtxSetCurrent(NULL);
    return state;
}
