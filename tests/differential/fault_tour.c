/* Visits each of the library's paths once while its added calls fail, then ends the context and
 * prints what is left as JSON. A NUMBER of 0 fails nothing. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "faults.h"
#include "transfer.h"
#include "world.h"

#define USAGE "FUNCTION NUMBER FROM_THEN_ON BYTES"
#define SMALL_BYTES (48 * KIB)
#define BUSY_NS (1 * MILLISECONDS)

static void copy(struct actor *actor, struct lane *lane, struct buffer *to, struct buffer *from,
                 enum transfer_form form, size_t bytes)
{
    struct transfer transfer = transfer_plan(actor, to, from, form, bytes);
    transfer.lane = lane;
    transfer.async = lane->kind >= LANE_BLOCKING;
    transfer_run(actor, &transfer);
}

static void tour(struct actor *actor, const struct site *site, size_t bytes)
{
    struct buffer *host = &actor->host_buffers[0], *batch = &actor->host_buffers[1];
    struct buffer *pinned = &actor->host_buffers[2], *device = &actor->device_buffers[0];
    struct buffer *mapped = &actor->device_buffers[1], *scratch = &actor->device_buffers[2];
    actor_open_lanes(actor, &site, 1);
    struct lane *legacy = actor_lane(actor, site, LANE_LEGACY);
    struct lane *own = actor_lane(actor, site, LANE_NON_BLOCKING);
    buffer_create(actor, host, BUFFER_PAGEABLE, site, bytes);
    buffer_create(actor, batch, BUFFER_BATCH, site, bytes);
    /* A small tour reaches device staging only by synchronous uploads, which pinning rules out. */
    buffer_create(actor, pinned, bytes > BUFFERED_BYTES ? BUFFER_PINNED : BUFFER_PAGEABLE, site,
                  bytes);
    buffer_create(actor, device, BUFFER_DEVICE, site, bytes);
    buffer_create(actor, mapped, BUFFER_MAPPED, site, SMALL_BYTES);
    buffer_create(actor, scratch, BUFFER_DEVICE, site, SMALL_BYTES);
    MUST(&cu, StreamSynchronize, NULL);
    MUST(&cu, StreamSynchronize, own->stream);
    /* The side stream is made here in a large tour, and by an upload in a small one. */
    size_t available, total;
    if (bytes > BUFFERED_BYTES)
        MUST(&cu, MemGetInfo, &available, &total);

    copy(actor, legacy, mapped, host, FORM_DIRECTED, SMALL_BYTES);
    copy(actor, own, device, batch, FORM_DIRECTED, bytes);
    copy(actor, own, host, device, FORM_INFERRED, bytes);

    copy(actor, own, pinned, device, FORM_DIRECTED, SMALL_BYTES);
    step_spin(actor, own, BUSY_NS);
    copy(actor, own, device, host, FORM_DIRECTED, bytes);
    buffer_check(actor, pinned, 0, SMALL_BYTES);

    step_spin(actor, legacy, BUSY_NS);
    copy(actor, legacy, scratch, host, FORM_DIRECTED, SMALL_BYTES);
    step_spin(actor, legacy, BUSY_NS);
    copy(actor, legacy, device, host, FORM_2D, SMALL_BYTES);
    copy(actor, own, host, device, FORM_3D, SMALL_BYTES);

    step_host_function(actor, legacy, host, 0, SMALL_BYTES);
    copy(actor, legacy, scratch, host, FORM_DIRECTED, SMALL_BYTES);
    buffer_check(actor, scratch, 0, SMALL_BYTES);

    buffer_destroy(actor, scratch);
    buffer_create(actor, scratch, BUFFER_DEVICE, site, SMALL_BYTES);
    MUST(&cu, MemGetInfo, &available, &total);
    actor_finish(actor);
}

int main(int count, char **arguments)
{
    uint64_t number = number_argument(count, arguments, 2, USAGE);
    bool from_then_on = number_argument(count, arguments, 3, USAGE);
    size_t bytes = number_argument(count, arguments, 4, USAGE);
    if (bytes < SMALL_BYTES)
        fail("BYTES is less than %zu", SMALL_BYTES);
    call_claim_thread();
    faults_arm(arguments[1], number, from_then_on);
    world_start();
    struct actor *actor = world_new_actor(1);
    actor->alone = true;
    const struct site *site = world_site(SITE_PRIMARY);
    tour(actor, site, bytes);

    CUcontext current;
    MUST(&cu, CtxGetCurrent, &current);
    if (current != site->context)
        fail("the thread's context has changed");
    world_stop();
    struct fakecuda_usage usage = world_usage();
    printf("{\"digest\": \"%016" PRIx64 "\", \"mapped_bytes\": %" PRId64
           ", \"contexts\": %zu, \"pools\": %zu, \"device_bytes\": %zu, \"streams\": %zu, "
           "\"events\": %zu, \"pinned_bytes\": %zu}\n",
           actor->digest, faults_mapped_bytes(), usage.contexts, usage.pools, usage.device_bytes,
           usage.streams, usage.events, usage.pinned_bytes);
    free(actor);
    return EXIT_SUCCESS;
}
