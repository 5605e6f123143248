#include "actor.h"

#define SMALL_BYTES (48 * KIB)
#define HUGE_BYTES (16 * MIB)

void actor_enter(struct actor *actor, const struct site *site)
{
    if (actor->current != site)
        MUST(&cu, CtxSetCurrent, site->context);
    actor->current = site;
}

struct lane *actor_lane(struct actor *actor, const struct site *site, enum lane_kind kind)
{
    return &actor->lanes[(actor->lanes[0].site == site ? 0 : LANE_KINDS) + kind];
}

struct lane *actor_pick_lane(struct actor *actor, const struct site *site)
{
    if (!site)
        return &actor->lanes[pick(actor, actor->lane_count)];
    return actor_lane(actor, site, pick(actor, LANE_KINDS));
}

struct kernels actor_kernels(struct actor *actor, const struct lane *lane)
{
    struct kernels kernels = lane->site->kernels;
    kernels.api = lane->api;
    actor_enter(actor, lane->site);
    return kernels;
}

/* Each default stream has two names: 0 in one form of the API, and a constant in the other. */
static void open_lane(struct actor *actor, struct lane *lane)
{
    lane->api = one_in(actor, 2) ? &cu : &cu_per_thread;
    if (lane->kind == LANE_LEGACY)
        lane->stream = lane->api == &cu ? NULL : CU_STREAM_LEGACY;
    else if (lane->kind == LANE_PER_THREAD)
        lane->stream = lane->api == &cu ? CU_STREAM_PER_THREAD : NULL;
    else
        MUST(&cu, StreamCreate, &lane->stream,
             lane->kind == LANE_BLOCKING ? CU_STREAM_DEFAULT : CU_STREAM_NON_BLOCKING);
}

void actor_open_lanes(struct actor *actor, const struct site *const *sites, size_t site_count)
{
    call_claim_thread();
    actor->lane_count = site_count * LANE_KINDS;
    for (size_t i = 0; i < actor->lane_count; i++) {
        struct lane *lane = &actor->lanes[i];
        *lane = (struct lane){.kind = i % LANE_KINDS, .site = sites[i / LANE_KINDS]};
        actor_enter(actor, lane->site);
        open_lane(actor, lane);
    }
}

static size_t pick_size(struct actor *actor, size_t index)
{
    if (actor->large && index < 2)
        return (actor->huge ? HUGE_BYTES : BUFFERED_BYTES) + 1 +
               pick(actor, (actor->on_fake ? 1 : 8) * MIB);
    return 1 + pick(actor, one_in(actor, 4) ? 2 * KIB : SMALL_BYTES);
}

void actor_create_buffers(struct actor *actor)
{
    /* The first two can always be staged between. */
    const struct site *site = actor->lanes[0].site;
    buffer_create(actor, &actor->host_buffers[0], BUFFER_PAGEABLE, site, pick_size(actor, 0));
    buffer_create(actor, &actor->device_buffers[0], BUFFER_DEVICE, site, pick_size(actor, 0));
    for (size_t i = 1; i < HOST_BUFFERS; i++)
        buffer_create_random(actor, &actor->host_buffers[i], true, pick_size(actor, i));
    for (size_t i = 1; i < DEVICE_BUFFERS; i++)
        buffer_create_random(actor, &actor->device_buffers[i], false, pick_size(actor, i));
}

static void check_and_destroy(struct actor *actor, struct buffer *buffers, size_t count)
{
    for (struct buffer *buffer = buffers; buffer < buffers + count; buffer++) {
        buffer_check(actor, buffer, 0, buffer->bytes);
        digest_add(&actor->digest, pattern_checksum(buffer->expected, buffer->bytes));
        buffer_destroy(actor, buffer);
    }
}

void actor_finish(struct actor *actor)
{
    check_and_destroy(actor, actor->host_buffers, HOST_BUFFERS);
    check_and_destroy(actor, actor->device_buffers, DEVICE_BUFFERS);
    for (struct lane *lane = actor->lanes; lane < actor->lanes + actor->lane_count; lane++) {
        actor_enter(actor, lane->site);
        MUST(lane->api, StreamSynchronize, lane->stream);
        if (lane->event)
            MUST(&cu, EventDestroy, lane->event);
        if (lane->kind >= LANE_BLOCKING)
            MUST(&cu, StreamDestroy, lane->stream);
    }
}
