/* What an actor may do next. */
#include <stdlib.h>

#include "transfer.h"

#define GATE_LIMIT_NS (20 * SECONDS)

struct range {
    size_t start, end;
};

struct addition {
    uint8_t *bytes;
    size_t count;
    uint8_t addend;
};

static struct buffer *pick_host(struct actor *actor)
{
    return &actor->host_buffers[one_in(actor, 3) ? 0 : pick(actor, HOST_BUFFERS)];
}

static struct buffer *pick_device(struct actor *actor)
{
    return &actor->device_buffers[one_in(actor, 3) ? 0 : pick(actor, DEVICE_BUFFERS)];
}

static struct buffer *pick_any(struct actor *actor)
{
    return one_in(actor, 2) ? pick_host(actor) : pick_device(actor);
}

static struct range pick_range(struct actor *actor, const struct buffer *buffer)
{
    size_t start = one_in(actor, 4) ? 0 : pick(actor, buffer->bytes);
    /* Only this part of an async upload's source may still be awaiting a host function. */
    if (buffer->bytes > BUFFERED_BYTES && one_in(actor, 2))
        start = buffer->bytes - 1 - pick(actor, buffer->bytes - BUFFERED_BYTES);
    return (struct range){start, start + 1 + pick(actor, buffer->bytes - start)};
}

static size_t pick_limit(struct actor *actor)
{
    if (one_in(actor, 2))
        return SIZE_MAX;
    size_t magnitude = (size_t)1 << pick(actor, actor->large ? 23 : 16);
    return magnitude + (one_in(actor, 3) ? 0 : pick(actor, magnitude));
}

static struct transfer plan_host_copy(struct actor *actor, struct buffer *device, size_t limit)
{
    struct buffer *host = pick_host(actor);
    enum transfer_form form = pick(actor, one_in(actor, 2) ? FORM_2D : FORM_3D + 1);
    return pick(actor, 5) < 3 ? transfer_plan(actor, device, host, form, limit)
                              : transfer_plan(actor, host, device, form, limit);
}

static void run_on_any_lane(struct actor *actor, struct transfer *transfer, const struct site *site)
{
    transfer->lane = actor_pick_lane(actor, site);
    transfer->async = transfer->lane->kind >= LANE_BLOCKING || one_in(actor, 3);
    if (one_in(actor, 16))
        step_spin(actor, transfer->lane, pick(actor, 200 * MICROSECONDS));
    transfer_run(actor, transfer);
}

static void copy_with_host(struct actor *actor)
{
    struct buffer *device = pick_device(actor);
    struct transfer transfer = plan_host_copy(actor, device, pick_limit(actor));
    bool any_context = actor->on_fake && one_in(actor, 16);
    run_on_any_lane(actor, &transfer, any_context ? NULL : device->site);
}

/* In eager mode the second arrives while the first still sits in device staging. */
static void upload_twice_behind_work(struct actor *actor)
{
    const struct site *site = actor->device_buffers[0].site;
    struct lane *lane = actor_pick_lane(actor, site);
    step_spin(actor, lane, actor->large ? 10 * MILLISECONDS : 0);
    for (size_t i = 0; i < 2 && actor->device_buffers[i].site == site; i++) {
        struct transfer transfer = transfer_plan(actor, &actor->device_buffers[i],
                                                 &actor->host_buffers[0], FORM_DIRECTED, SIZE_MAX);
        transfer.lane = lane;
        transfer.async = true;
        transfer_run(actor, &transfer);
    }
}

static void copy_on_device(struct actor *actor)
{
    struct buffer *to = pick_device(actor), *from = pick_device(actor);
    if (to == from || to->site != from->site)
        return;
    struct transfer transfer = transfer_plan(actor, to, from, FORM_DIRECTED, pick_limit(actor));
    run_on_any_lane(actor, &transfer, to->site);
}

void step_spin(struct actor *actor, struct lane *lane, uint64_t ns)
{
    const struct kernels kernels = actor_kernels(actor, lane);
    order_queued(actor, lane);
    MUST_LAUNCH(kernel_spin(&kernels, lane->stream, ns));
}

static void add(struct addition addition)
{
    for (size_t i = 0; i < addition.count; i++)
        addition.bytes[i] += addition.addend;
}

static void transform(struct actor *actor)
{
    struct buffer *buffer = pick_any(actor);
    if (is_pageable(buffer) && !actor->kernels_reach_host)
        buffer = pick_device(actor);
    struct lane *lane = actor_pick_lane(actor, buffer->site);
    struct range range = pick_range(actor, buffer);
    struct addition addition = {buffer->expected + range.start, range.end - range.start,
                                (uint8_t)(1 + pick(actor, UINT8_MAX))};
    order_write(actor, lane, buffer, range.start, range.end);
    const struct kernels kernels = actor_kernels(actor, lane);
    CUdeviceptr address = buffer->address + range.start;
    MUST_LAUNCH(kernel_transform(&kernels, lane->stream, address, address, addition.count,
                                 addition.addend));
    add(addition);
}

static void add_and_free(void *addition)
{
    add(*(struct addition *)addition);
    free(addition);
}

static void add_in_callback(CUstream stream, CUresult status, void *addition)
{
    (void)stream;
    call_require(status, "the work before a callback");
    add_and_free(addition);
}

void step_host_function(struct actor *actor, struct lane *lane, struct buffer *buffer, size_t start,
                        size_t end)
{
    struct addition *addition = allocate(sizeof *addition);
    *addition = (struct addition){buffer->expected + start, end - start,
                                  (uint8_t)(1 + pick(actor, UINT8_MAX))};
    add(*addition);
    addition->bytes = cuda_pointer(buffer->address + start);
    order_write(actor, lane, buffer, start, end);
    if (one_in(actor, 4))
        MUST(lane->api, StreamAddCallback, lane->stream, add_in_callback, addition, 0);
    else
        MUST(lane->api, LaunchHostFunc, lane->stream, add_and_free, addition);
}

static void host_function(struct actor *actor)
{
    if (actor->restraint.no_host_work)
        return;
    struct buffer *buffer = pick_host(actor);
    struct range range = pick_range(actor, buffer);
    step_host_function(actor, actor_pick_lane(actor, NULL), buffer, range.start, range.end);
}

static void fill(struct actor *actor)
{
    struct buffer *buffer = pick_any(actor);
    struct range range = pick_range(actor, buffer);
    buffer_fill(actor, buffer, range.start, range.end);
}

static void check(struct actor *actor)
{
    struct buffer *buffer = pick_host(actor);
    struct range range = pick_range(actor, buffer);
    buffer_check(actor, buffer, range.start, range.end);
}

static void synchronize(struct actor *actor)
{
    order_synchronize(actor, actor_pick_lane(actor, NULL));
}

/* Mostly of the same size, which the allocation cache can serve. */
static void reallocate(struct actor *actor)
{
    struct buffer *buffer = pick_any(actor);
    const struct buffer old = *buffer;
    size_t available, total;
    buffer_destroy(actor, buffer);
    if (one_in(actor, 4))
        MUST(&cu, MemGetInfo, &available, &total);
    if (buffer == actor->host_buffers || buffer == actor->device_buffers)
        buffer_create(actor, buffer, old.kind, old.site, old.bytes);
    else
        buffer_create_random(actor, buffer, is_on_host(&old), old.bytes);
}

/* Destroys a stream with its work queued; the new one, often the same handle, follows on. */
static void replace_stream(struct actor *actor)
{
    struct lane *lane = actor_lane(actor, actor_pick_lane(actor, NULL)->site, LANE_NON_BLOCKING);
    order_record_event(actor, lane);
    MUST(&cu, StreamDestroy, lane->stream);
    MUST(&cu, StreamCreate, &lane->stream, CU_STREAM_NON_BLOCKING);
    MUST(lane->api, StreamWaitEvent, lane->stream, lane->event, 0);
}

/* Refused whole, so no byte may change. */
static void overrun(struct actor *actor)
{
    struct buffer *device = &actor->device_buffers[0], *host = &actor->host_buffers[0];
    bool uploads = one_in(actor, 2);
    enum transfer_form form = pick(actor, FORM_2D);
    struct transfer transfer =
        transfer_plan(actor, uploads ? device : host, uploads ? host : device, form, SIZE_MAX);
    if (transfer.width < 2)
        return;
    (uploads ? &transfer.to : &transfer.from)->start =
        device->bytes - 1 - pick(actor, transfer.width - 1);
    transfer.lane = actor_pick_lane(actor, device->site);
    transfer.async = transfer.lane->kind >= LANE_BLOCKING;
    CUresult result = transfer_call(actor, &transfer);
    if (result == CUDA_SUCCESS)
        fail("a copy past the end of its allocation was accepted");
    digest_add(&actor->digest, (uint64_t)result);
}

static CUgraphExec capture(struct actor *actor, const struct transfer *transfer)
{
    const struct lane *lane = transfer->lane;
    /* A global capture would forbid the other threads' calls. */
    unsigned mode = actor->alone ? pick(actor, 3) : CU_STREAM_CAPTURE_MODE_THREAD_LOCAL;
    CUgraph graph;
    CUgraphExec executable;
    actor_enter(actor, lane->site);
    MUST(lane->api, StreamBeginCapture, lane->stream, mode);
    call_require(transfer_call(actor, transfer), "a captured copy");
    MUST(lane->api, StreamEndCapture, lane->stream, &graph);
    MUST(&cu, GraphInstantiateWithFlags, &executable, graph, 0);
    MUST(&cu, GraphDestroy, graph);
    return executable;
}

static void replay_graph(struct actor *actor)
{
    if (actor->restraint.no_host_work)
        return;
    struct buffer *device = pick_device(actor);
    struct transfer transfer = plan_host_copy(actor, device, pick_limit(actor));
    const struct transfer_side *to = &transfer.to, *from = &transfer.from;
    enum lane_kind first = actor->alone ? LANE_PER_THREAD : LANE_NON_BLOCKING;
    struct lane *lane = actor_lane(actor, device->site, first + pick(actor, LANE_KINDS - first));
    transfer.lane = lane;
    transfer.async = true;
    CUgraphExec executable = capture(actor, &transfer);
    for (uint64_t launches = 1 + pick(actor, 2); launches; launches--) {
        buffer_fill(actor, from->buffer, from->start, from->end);
        order_before(actor, lane, from->buffer, from->start, from->end, false);
        order_write(actor, lane, to->buffer, to->start, to->end);
        order_note(actor, lane, from->buffer, from->start, from->end, false);
        MUST(lane->api, GraphLaunch, executable, lane->stream);
        transfer_expect(&transfer);
        if (!actor->on_fake)
            order_synchronize(actor, lane);
    }
    MUST(&cu, GraphExecDestroy, executable);
}

/* Copies while a kernel waits for the host: a small upload behind it, or anything beside it. */
static void copy_at_gate(struct actor *actor)
{
    struct buffer *device = &actor->device_buffers[0], *host = &actor->host_buffers[0];
    struct lane *gated = actor_lane(actor, device->site, LANE_NON_BLOCKING);
    if (!actor->alone || actor->restraint.no_pinned)
        return;
    for (size_t i = 0; i < actor->lane_count; i++)
        order_synchronize(actor, &actor->lanes[i]);
    const struct kernels kernels = actor_kernels(actor, gated);
    struct kernel_flag *flag;
    MUST(&cu, MemHostAlloc, (void **)&flag, sizeof *flag, CU_MEMHOSTALLOC_DEVICEMAP);
    flag->raised = flag->timed_out = 0;
    order_queued(actor, gated);
    MUST_LAUNCH(kernel_wait_flag(&kernels, gated->stream, flag, GATE_LIMIT_NS));

    /* A GPU may map two streams to one hardware queue. */
    bool beside = actor->on_fake && one_in(actor, 2);
    struct transfer transfer =
        transfer_plan(actor, device, host, FORM_DIRECTED, beside ? SIZE_MAX : MIB);
    transfer.lane = beside ? actor_lane(actor, device->site, LANE_LEGACY) : gated;
    transfer.async = !beside || one_in(actor, 2);
    transfer_run(actor, &transfer);
    size_t available, total;
    MUST(&cu, MemGetInfo, &available, &total);

    flag->raised = 1;
    order_synchronize(actor, gated);
    if (flag->timed_out)
        fail("a call waited for a kernel that was waiting for the host");
    MUST(&cu, MemFreeHost, flag);
}

void step_random(struct actor *actor)
{
    static const struct {
        void (*run)(struct actor *actor);
        unsigned percent;
    } steps[] = {
        {copy_with_host, 45},
        {upload_twice_behind_work, 4},
        {transform, 14},
        {host_function, 7},
        {fill, 6},
        {check, 6},
        {copy_on_device, 5},
        {reallocate, 4},
        {synchronize, 2},
        {replay_graph, 2},
        {replace_stream, 2},
        {overrun, 2},
        {copy_at_gate, 1},
    };
    size_t index = 0;
    for (uint64_t draw = pick(actor, 100); draw >= steps[index].percent; index++)
        draw -= steps[index].percent;
    steps[index].run(actor);
}
