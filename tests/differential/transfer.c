#include "transfer.h"

#include <string.h>

static size_t smaller(size_t first, size_t second)
{
    return first < second ? first : second;
}

/* Splits `room` into equal parts; returns their number and leaves their size. */
static size_t divide(struct actor *actor, size_t *room, size_t most)
{
    size_t parts = 1 + pick(actor, smaller(*room, most));
    *room /= parts;
    return parts;
}

/* The whole, or a little less. */
static size_t shrink(struct actor *actor, size_t size)
{
    return one_in(actor, 3) ? size : size - pick(actor, size / 8 + 1);
}

static struct transfer_side place(struct actor *actor, const struct transfer *transfer,
                                  struct buffer *buffer, size_t pitch, size_t rows, size_t slices)
{
    struct transfer_side side = {.buffer = buffer};
    side.pitch = transfer->width + pick(actor, pitch - transfer->width + 1);
    side.rows = transfer->height + pick(actor, rows - transfer->height + 1);
    side.x = pick(actor, side.pitch - transfer->width + 1);
    side.y = pick(actor, side.rows - transfer->height + 1);
    side.z = pick(actor, slices - transfer->depth + 1);
    size_t bytes = side.pitch * side.rows * slices;
    side.start = one_in(actor, 4) ? buffer->bytes - bytes : pick(actor, buffer->bytes - bytes + 1);
    side.end = side.start + bytes;
    return side;
}

struct transfer transfer_plan(struct actor *actor, struct buffer *to, struct buffer *from,
                              enum transfer_form form, size_t limit)
{
    size_t pitch = smaller(smaller(to->bytes, from->bytes), limit);
    size_t slices = form == FORM_3D ? divide(actor, &pitch, 9) : 1;
    size_t rows = form >= FORM_2D ? divide(actor, &pitch, one_in(actor, 4) ? 1024 : 40) : 1;
    struct transfer transfer = {.form = form};
    transfer.width = form >= FORM_2D ? shrink(actor, pitch) : pitch;
    transfer.height = shrink(actor, rows);
    transfer.depth = shrink(actor, slices);
    transfer.to = place(actor, &transfer, to, pitch, rows, slices);
    transfer.from = place(actor, &transfer, from, pitch, rows, slices);
    return transfer;
}

static CUdeviceptr address_of(const struct transfer_side *side)
{
    return side->buffer->address + side->start;
}

static unsigned memory_type(struct actor *actor, const struct transfer_side *side)
{
    if (is_on_host(side->buffer))
        return CU_MEMORYTYPE_HOST;
    return one_in(actor, 4) ? CU_MEMORYTYPE_UNIFIED : CU_MEMORYTYPE_DEVICE;
}

/* The members that the 2D and 3D descriptions share. */
#define PITCHED_MEMBERS                                                                            \
    .srcXInBytes = from->x, .srcY = from->y, .srcMemoryType = from_type,                           \
    .srcHost = cuda_pointer(address_of(from)), .srcDevice = address_of(from),                      \
    .srcPitch = from->pitch, .dstXInBytes = to->x, .dstY = to->y, .dstMemoryType = to_type,        \
    .dstHost = cuda_pointer(address_of(to)), .dstDevice = address_of(to), .dstPitch = to->pitch,   \
    .WidthInBytes = transfer->width, .Height = transfer->height

static CUresult call_pitched(struct actor *actor, const struct transfer *transfer,
                             const struct cuda_api *api, CUstream stream)
{
    const struct transfer_side *to = &transfer->to, *from = &transfer->from;
    unsigned to_type = memory_type(actor, to), from_type = memory_type(actor, from);
    if (transfer->form == FORM_3D) {
        const CUDA_MEMCPY3D copy = {PITCHED_MEMBERS,         .srcZ = from->z,
                                    .srcHeight = from->rows, .dstZ = to->z,
                                    .dstHeight = to->rows,   .Depth = transfer->depth};
        return transfer->async ? TRY(api, Memcpy3DAsync, &copy, stream) : TRY(api, Memcpy3D, &copy);
    }
    const CUDA_MEMCPY2D copy = {PITCHED_MEMBERS};
    if (transfer->async)
        return TRY(api, Memcpy2DAsync, &copy, stream);
    return one_in(actor, 2) ? TRY(api, Memcpy2D, &copy) : TRY(api, Memcpy2DUnaligned, &copy);
}

static CUresult call_linear(const struct transfer *transfer, const struct cuda_api *api,
                            CUstream stream)
{
    CUdeviceptr to = address_of(&transfer->to), from = address_of(&transfer->from);
    size_t bytes = transfer->width;
    bool async = transfer->async;
    if (transfer->form == FORM_INFERRED)
        return async ? TRY(api, MemcpyAsync, to, from, bytes, stream)
                     : TRY(api, Memcpy, to, from, bytes);
    if (is_on_host(transfer->from.buffer))
        return async ? TRY(api, MemcpyHtoDAsync, to, cuda_pointer(from), bytes, stream)
                     : TRY(api, MemcpyHtoD, to, cuda_pointer(from), bytes);
    if (is_on_host(transfer->to.buffer))
        return async ? TRY(api, MemcpyDtoHAsync, cuda_pointer(to), from, bytes, stream)
                     : TRY(api, MemcpyDtoH, cuda_pointer(to), from, bytes);
    return async ? TRY(api, MemcpyDtoDAsync, to, from, bytes, stream)
                 : TRY(api, MemcpyDtoD, to, from, bytes);
}

CUresult transfer_call(struct actor *actor, const struct transfer *transfer)
{
    const struct lane *lane = transfer->lane;
    const struct cuda_api *api = lane->api;
    if (!transfer->async)
        api = lane->kind == LANE_LEGACY ? &cu : &cu_per_thread;
    actor_enter(actor, lane->site);
    trace("copy %zu x %zu x %zu to %s %#llx from %s %#llx on lane %td", transfer->width,
          transfer->height, transfer->depth, buffer_kind_names[transfer->to.buffer->kind],
          address_of(&transfer->to), buffer_kind_names[transfer->from.buffer->kind],
          address_of(&transfer->from), lane - actor->lanes);
    if (is_on_host(transfer->to.buffer) || is_on_host(transfer->from.buffer))
        call_expect_host(address_of(&transfer->to), address_of(&transfer->from));
    actor->copies++;
    return transfer->form >= FORM_2D ? call_pitched(actor, transfer, api, lane->stream)
                                     : call_linear(transfer, api, lane->stream);
}

static uint8_t *expected_row(const struct transfer_side *side, size_t y, size_t z)
{
    size_t row = (side->z + z) * side->rows + side->y + y;
    return side->buffer->expected + side->start + row * side->pitch + side->x;
}

void transfer_expect(const struct transfer *transfer)
{
    for (size_t z = 0; z < transfer->depth; z++)
        for (size_t y = 0; y < transfer->height; y++)
            memcpy(expected_row(&transfer->to, y, z), expected_row(&transfer->from, y, z),
                   transfer->width);
}

/* Whether stock returns from this pageable upload only after the stream's earlier work. */
static bool upload_waits(const struct actor *actor, const struct transfer *transfer)
{
    bool beyond_buffer = transfer->form < FORM_2D && transfer->width > BUFFERED_BYTES;
    return beyond_buffer || (!transfer->async && actor->on_fake);
}

/* How much of the source's range stock may read before the stream's earlier work. */
static size_t read_early(const struct actor *actor, const struct transfer *transfer)
{
    if (!is_pageable(transfer->from.buffer))
        return 0;
    /* The library keeps no order between a kernel and an async upload's pageable source. */
    if (!upload_waits(actor, transfer) || (transfer->async && actor->kernels_reach_host))
        return transfer->from.end - transfer->from.start;
    return transfer->async ? BUFFERED_BYTES : 0;
}

void transfer_run(struct actor *actor, const struct transfer *transfer)
{
    const struct transfer_side *to = &transfer->to, *from = &transfer->from;
    struct lane *lane = transfer->lane;
    size_t early = read_early(actor, transfer);
    if (early)
        order_before(actor, NULL, from->buffer, from->start, from->start + early, false);
    order_before(actor, lane, from->buffer, from->start, from->end, false);
    order_write(actor, lane, to->buffer, to->start, to->end);
    call_require(transfer_call(actor, transfer), "a copy");
    transfer_expect(transfer);

    if (is_pageable(from->buffer)) {
        if (upload_waits(actor, transfer) && !actor->eager)
            order_learn(actor, lane, false);
        if (one_in(actor, 2))
            buffer_fill(actor, from->buffer, from->start, from->end);
        return;
    }
    order_note(actor, lane, from->buffer, from->start, from->end, false);
    bool involves_host = is_on_host(to->buffer) || is_on_host(from->buffer);
    if (is_pageable(to->buffer) || (involves_host && !transfer->async)) {
        order_learn(actor, lane, true);
        if (is_on_host(to->buffer))
            buffer_check(actor, to->buffer, to->start, to->end);
    }
}
