/* Vector clocks that tell which queued work may still touch a range. */
#include <sched.h>

#include "actor.h"

static void join(struct clock *clock, const struct clock *other)
{
    for (size_t i = 0; i < MAX_LANES; i++)
        if (clock->ticks[i] < other->ticks[i])
            clock->ticks[i] = other->ticks[i];
}

static bool covers(const struct clock *clock, const struct access *access)
{
    return clock->ticks[access->lane] >= access->tick;
}

static size_t index_of(const struct actor *actor, const struct lane *lane)
{
    return (size_t)(lane - actor->lanes);
}

static bool waits_implicitly(const struct lane *lane, const struct lane *other)
{
    return lane->site == other->site && lane->kind <= LANE_BLOCKING &&
           other->kind <= LANE_BLOCKING &&
           (lane->kind == LANE_LEGACY || other->kind == LANE_LEGACY);
}

/* What comes before the lane's next work. */
static struct clock next_clock(const struct actor *actor, const struct lane *lane)
{
    struct clock clock = actor->host;
    if (!lane)
        return clock;
    join(&clock, &lane->clock);
    join(&clock, &lane->awaited);
    for (size_t i = 0; i < actor->lane_count; i++)
        if (waits_implicitly(lane, &actor->lanes[i]))
            join(&clock, &actor->lanes[i].clock);
    return clock;
}

void order_queued(struct actor *actor, struct lane *lane)
{
    lane->clock = next_clock(actor, lane);
    lane->clock.ticks[index_of(actor, lane)]++;
}

void order_learn(struct actor *actor, const struct lane *lane, bool with_latest)
{
    struct clock done = lane->clock;
    if (!with_latest)
        done.ticks[index_of(actor, lane)]--;
    join(&actor->host, &done);
}

void order_learn_site(struct actor *actor, const struct site *site)
{
    for (size_t i = 0; i < actor->lane_count; i++)
        if (actor->lanes[i].site == site)
            order_learn(actor, &actor->lanes[i], true);
}

void order_record_event(struct actor *actor, struct lane *lane)
{
    actor_enter(actor, lane->site);
    if (!lane->event)
        MUST(&cu, EventCreate, &lane->event,
             one_in(actor, 2) ? CU_EVENT_DISABLE_TIMING : CU_EVENT_DEFAULT);
    MUST(lane->api, EventRecord, lane->event, lane->stream);
}

static void poll_lane(const struct lane *lane)
{
    CUresult result;
    while ((result = TRY(lane->api, StreamQuery, lane->stream)) == CUDA_ERROR_NOT_READY)
        sched_yield();
    call_require(result, "cuStreamQuery");
}

void order_synchronize(struct actor *actor, struct lane *lane)
{
    actor_enter(actor, lane->site);
    /* Other threads could keep the legacy stream busy for ever. */
    if (one_in(actor, 32) && (actor->alone || lane->kind != LANE_LEGACY)) {
        poll_lane(lane);
    } else if (one_in(actor, 8) && actor->alone) {
        call_require(TRY_AS("cuCtxSynchronize", cu.CtxSynchronize()), "cuCtxSynchronize");
        order_learn_site(actor, lane->site);
    } else if (one_in(actor, 4)) {
        order_record_event(actor, lane);
        MUST(&cu, EventSynchronize, lane->event);
    } else {
        MUST(lane->api, StreamSynchronize, lane->stream);
    }
    order_learn(actor, lane, true);
}

static void wait_for_lane(struct actor *actor, struct lane *lane, struct lane *other)
{
    order_record_event(actor, other);
    actor_enter(actor, lane->site);
    MUST(lane->api, StreamWaitEvent, lane->stream, other->event, 0);
    join(&lane->awaited, &other->clock);
}

static void forget_finished(const struct actor *actor, struct buffer *buffer)
{
    size_t kept = 0;
    for (size_t i = 0; i < buffer->access_count; i++)
        if (!covers(&actor->host, &buffer->accesses[i]))
            buffer->accesses[kept++] = buffer->accesses[i];
    buffer->access_count = kept;
}

void order_before(struct actor *actor, struct lane *lane, struct buffer *buffer, size_t start,
                  size_t end, bool writes)
{
    for (size_t i = 0; i < buffer->access_count; i++) {
        const struct access *access = &buffer->accesses[i];
        if (access->end <= start || end <= access->start || !(writes || access->writes))
            continue;
        const struct clock clock = next_clock(actor, lane);
        if (covers(&clock, access))
            continue;
        if (lane && !one_in(actor, 4))
            wait_for_lane(actor, lane, &actor->lanes[access->lane]);
        else
            order_synchronize(actor, &actor->lanes[access->lane]);
    }
    forget_finished(actor, buffer);
    /* Room for order_note, which may make no call. */
    if (buffer->access_count >= MAX_ACCESSES - 1) {
        order_synchronize(actor, &actor->lanes[buffer->accesses[0].lane]);
        forget_finished(actor, buffer);
    }
}

void order_note(struct actor *actor, struct lane *lane, struct buffer *buffer, size_t start,
                size_t end, bool writes)
{
    size_t index = index_of(actor, lane);
    buffer->accesses[buffer->access_count++] =
        (struct access){index, start, end, lane->clock.ticks[index], writes};
}

void order_write(struct actor *actor, struct lane *lane, struct buffer *buffer, size_t start,
                 size_t end)
{
    order_before(actor, lane, buffer, start, end, true);
    order_queued(actor, lane);
    order_note(actor, lane, buffer, start, end, true);
    actor_enter(actor, lane->site);
}
