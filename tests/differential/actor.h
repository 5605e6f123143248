/* An actor is one thread of a generated program. It makes each driver call and, at once, the same
 * change to a plain copy of the buffer; it adds only the ordering that makes the two agree on a
 * stock driver. Its choices depend on its seed alone, never on timing. */
#ifndef FEEDSHIM_TESTS_DIFFERENTIAL_ACTOR_H
#define FEEDSHIM_TESTS_DIFFERENTIAL_ACTOR_H

#include "../fakecuda/random.h"
#include "../support/kernels.h"
#include "call.h"

/* What the driver reads of an async pageable upload before it returns. */
#define BUFFERED_BYTES (2 * MIB)

enum lane_kind {
    LANE_LEGACY,
    LANE_PER_THREAD,
    LANE_BLOCKING,
    LANE_NON_BLOCKING,
    LANE_OTHER_NON_BLOCKING,
    LANE_KINDS,
};

enum buffer_kind {
    BUFFER_PAGEABLE,
    BUFFER_BATCH, /* pageable, in shared memory as a DataLoader worker leaves it */
    BUFFER_PINNED,
    BUFFER_REGISTERED,
    BUFFER_DEVICE,
    BUFFER_POOLED,
    BUFFER_MAPPED,
    BUFFER_MANAGED,
};

enum {
    MAX_SITES = 2,
    MAX_LANES = MAX_SITES * LANE_KINDS,
    MAX_ACCESSES = 16,
    HOST_BUFFERS = 3,
    DEVICE_BUFFERS = 3,
};

struct site {
    CUcontext context;
    CUdevice device;
    struct kernels kernels;
};

/* How much of each lane's work is known to come earlier. */
struct clock {
    uint64_t ticks[MAX_LANES];
};

struct lane {
    enum lane_kind kind;
    const struct site *site;
    const struct cuda_api *api;
    CUstream stream;
    CUevent event;
    struct clock clock;
    struct clock awaited; /* through events; it counts from the lane's next work on */
};

struct access {
    size_t lane, start, end;
    uint64_t tick;
    bool writes;
};

struct buffer {
    enum buffer_kind kind;
    const struct site *site;
    CUdeviceptr address;
    size_t bytes;
    uint8_t *expected;
    size_t access_count;
    struct access accesses[MAX_ACCESSES];
};

/* Some of what a program does makes the library cautious for the rest of the process. */
struct restraint {
    bool no_pinned; /* nor managed */
    bool no_host_work;
    bool one_context;
};

struct actor {
    uint64_t random;
    uint64_t digest; /* of the codes of refused calls, and of the final bytes */
    uint64_t copies;
    bool alone;   /* no other thread uses CUDA */
    bool large;   /* has buffers of more than BUFFERED_BYTES */
    bool huge;    /* those are of 16 MiB and more */
    bool eager;   /* may not lean on an upload's waiting for earlier work */
    bool on_fake; /* may also lean on what was not measured on a GPU */
    bool kernels_reach_host;
    struct restraint restraint;
    const struct site *current;
    size_t lane_count;
    struct lane lanes[MAX_LANES];
    struct clock host;
    struct buffer host_buffers[HOST_BUFFERS], device_buffers[DEVICE_BUFFERS];
};

static inline uint64_t pick(struct actor *actor, uint64_t bound)
{
    return random_below(&actor->random, bound);
}

static inline bool one_in(struct actor *actor, uint64_t odds)
{
    return pick(actor, odds) == 0;
}

static inline void digest_add(uint64_t *digest, uint64_t value)
{
    *digest ^= value;
    *digest = random_next(digest);
}

static inline bool is_pageable(const struct buffer *buffer)
{
    return buffer->kind <= BUFFER_BATCH;
}

static inline bool is_on_host(const struct buffer *buffer)
{
    return buffer->kind < BUFFER_DEVICE;
}

/* actor.c. The caller has set `random` and the flags. */
void actor_open_lanes(struct actor *actor, const struct site *const *sites, size_t site_count);
void actor_create_buffers(struct actor *actor);
/* Checks every byte, then frees everything. */
void actor_finish(struct actor *actor);
void actor_enter(struct actor *actor, const struct site *site);
struct lane *actor_lane(struct actor *actor, const struct site *site, enum lane_kind kind);
struct lane *actor_pick_lane(struct actor *actor, const struct site *site);
/* The lane's kernels, launched through its form of the API. */
struct kernels actor_kernels(struct actor *actor, const struct lane *lane);

/* buffer.c */
extern const char *const buffer_kind_names[];
void buffer_create(struct actor *actor, struct buffer *buffer, enum buffer_kind kind,
                   const struct site *site, size_t bytes);
void buffer_create_random(struct actor *actor, struct buffer *buffer, bool on_host, size_t bytes);
void buffer_destroy(struct actor *actor, struct buffer *buffer);
/* New contents, written by the host or by a kernel. */
void buffer_fill(struct actor *actor, struct buffer *buffer, size_t start, size_t end);
void buffer_check(struct actor *actor, struct buffer *buffer, size_t start, size_t end);

/* order.c. A NULL lane is the host. */
/* Puts conflicting earlier accesses before the lane's next work. */
void order_before(struct actor *actor, struct lane *lane, struct buffer *buffer, size_t start,
                  size_t end, bool writes);
/* Work was queued on the lane. */
void order_queued(struct actor *actor, struct lane *lane);
/* The lane's latest work makes this access. */
void order_note(struct actor *actor, struct lane *lane, struct buffer *buffer, size_t start,
                size_t end, bool writes);
/* The three above, for work that writes one range and is queued by the next driver call. */
void order_write(struct actor *actor, struct lane *lane, struct buffer *buffer, size_t start,
                 size_t end);
/* The host has learnt that the lane's work is done, perhaps but for the latest. */
void order_learn(struct actor *actor, const struct lane *lane, bool with_latest);
void order_learn_site(struct actor *actor, const struct site *site);
void order_record_event(struct actor *actor, struct lane *lane);
void order_synchronize(struct actor *actor, struct lane *lane);

/* steps.c */
void step_random(struct actor *actor);
void step_spin(struct actor *actor, struct lane *lane, uint64_t ns);
void step_host_function(struct actor *actor, struct lane *lane, struct buffer *buffer, size_t start,
                        size_t end);

#endif
