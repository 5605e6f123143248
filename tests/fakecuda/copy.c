/* Every copy as a 3D one, with the driver's rules for when pageable memory is touched:
 *   synchronous upload   read after the stream's earlier work; returns after it
 *   async upload         the first 2 MiB are read at once; returns at once while at most 2 MiB
 *                        are outstanding
 *   download             returns when the data has arrived
 * While a thread waits in such a copy, other threads' pageable copies in its context wait too.
 * Pinned memory is touched only when the stream gets there. */
#include "copy.h"

#include <stdlib.h>
#include <string.h>

#include "common/clock.h"
#include "memory.h"
#include "stream.h"

#define BUFFERED_BYTES ((size_t)2 * MIB)
#define SLOW_BYTES ((size_t)64 * KIB)

struct side {
    CUdeviceptr address;
    size_t pitch, slice_pitch, extent;
    uint64_t region_id; /* 0: pageable */
    bool on_host;
};

struct copy {
    struct side to, from;
    size_t width, height, bytes;
    size_t buffered; /* so many of the source's bytes follow this structure, packed */
};

/* feedshim would take a larger memmove for the program's, and count it. */
#define MAX_MOVE ((size_t)1 << 20)

static size_t offset_of(const struct copy *copy, const struct side *side, size_t position)
{
    size_t row = position / copy->width;
    return row / copy->height * side->slice_pitch + row % copy->height * side->pitch +
           position % copy->width;
}

/* Moves the bytes numbered from `position` to `end`. A NULL side is packed. */
static void move(const struct copy *copy, char *to, const struct side *to_side, const char *from,
                 const struct side *from_side, size_t position, size_t end)
{
    while (position < end) {
        size_t length = copy->width - position % copy->width;
        if (length > end - position)
            length = end - position;
        if (length > MAX_MOVE)
            length = MAX_MOVE;
        memmove(to + (to_side ? offset_of(copy, to_side, position) : position),
                from + (from_side ? offset_of(copy, from_side, position) : position), length);
        position += length;
    }
}

static char *locate(const struct side *side)
{
    if (!side->region_id)
        return as_pointer(side->address);
    char *memory = region_memory(side->address, side->extent);
    if (!memory || region_find(side->address)->id != side->region_id)
        misuse("a queued copy's memory is freed, unregistered or not yet allocated");
    return memory;
}

/* Copies in one direction share the link. Returns 0 if no rate is simulated. */
static uint64_t occupy_link(const struct copy *copy, const struct operation *operation)
{
    bool pinned = copy->to.region_id && copy->from.region_id;
    double bytes_per_ns = pinned ? settings.pinned_gbps : settings.pageable_gbps;
    if (copy->to.on_host == copy->from.on_host || bytes_per_ns == 0)
        return 0;
    uint64_t *free_at = &devices[operation->context->device].link_free_at[copy->to.on_host];
    if (*free_at < operation->start_ns)
        *free_at = operation->start_ns;
    return *free_at += (uint64_t)((double)copy->bytes / bytes_per_ns);
}

static bool run_copy(struct operation *operation, uint64_t now)
{
    const struct copy *copy = operation->work.data;
    if (operation->started)
        return true;
    char *to = locate(&copy->to);
    const char *from = locate(&copy->from);
    uint64_t simulated_end = occupy_link(copy, operation);
    if (operation->work.slow)
        pthread_mutex_unlock(&fake_lock);
    move(copy, to, &copy->to, (const char *)(copy + 1), NULL, 0, copy->buffered);
    move(copy, to, &copy->to, from, &copy->from, copy->buffered, copy->bytes);
    if (operation->work.slow)
        pthread_mutex_lock(&fake_lock);
    operation->work.slow = false;
    operation->resume_at = simulated_end;
    operation->end_ns =
        simulated_end ? simulated_end : operation->start_ns + (clock_now_ns() - now);
    return simulated_end <= now;
}

static bool classify(const struct copy *copy, struct side *side, unsigned type)
{
    side->extent = offset_of(copy, side, copy->bytes - 1) + 1;
    const struct region *region = region_find(side->address);
    side->on_host = !region || region_is_host(region);
    side->region_id = region ? region->id : 0;
    if (type < CU_MEMORYTYPE_HOST || type > CU_MEMORYTYPE_UNIFIED || type == CU_MEMORYTYPE_ARRAY)
        return false;
    if (region)
        return region_covering(side->address, side->extent) &&
               !(type == CU_MEMORYTYPE_HOST && region_is_device_address(side->address));
    return type != CU_MEMORYTYPE_DEVICE && side->address &&
           !region_is_device_address(side->address);
}

/* Returns whether the caller may go on before the copy has run. */
static bool buffer_upload(CUstream stream, struct work *work)
{
    const struct copy *copy = work->data;
    size_t buffered = copy->bytes < BUFFERED_BYTES ? copy->bytes : BUFFERED_BYTES;
    work->size = sizeof(*copy) + buffered;
    struct copy *extended = work->data = must_allocate(work->size);
    *extended = *copy;
    extended->buffered = buffered;
    move(copy, (char *)(extended + 1), NULL, locate(&copy->from), &copy->from, 0, buffered);
    if (!stream->last_buffered || stream->last_buffered->done)
        stream->buffered_bytes = 0;
    stream->buffered_bytes += copy->bytes;
    return stream->buffered_bytes <= BUFFERED_BYTES;
}

static CUresult submit(struct copy copy, unsigned to_type, unsigned from_type, CUstream stream,
                       bool async)
{
    if (copy.bytes == 0)
        return CUDA_SUCCESS;
    if (!classify(&copy, &copy.to, to_type) || !classify(&copy, &copy.from, from_type))
        return ERROR_INVALID_VALUE;
    bool pageable = !copy.to.region_id || !copy.from.region_id;
    CUcontext current = context_current();
    while (pageable && current->pageable_copy && !current->pageable_copy->done)
        schedule_wait_for(current->pageable_copy);
    CUresult result = stream_resolve_for_work(&stream);
    if (result)
        return result;
    if (stream->capture && !async) {
        stream->capture->invalidated = true;
        return ERROR_STREAM_CAPTURE_UNSUPPORTED;
    }
    struct work work = {
        .step = run_copy, .slow = copy.bytes > SLOW_BYTES, .size = sizeof(copy), .data = &copy};
    bool involves_host = copy.to.on_host || copy.from.on_host;
    bool waits = async ? pageable : involves_host;
    bool buffers = async && !copy.from.region_id && !copy.to.on_host && !stream->capture;
    if (buffers)
        waits = !buffer_upload(stream, &work);
    struct operation *operation = stream_enqueue(stream, &work, NULL);
    if (buffers) {
        operation_assign(&stream->last_buffered, operation);
        free(work.data);
    }
    CUcontext context = stream->context;
    if (waits && pageable)
        operation_assign(&current->pageable_copy, operation);
    if (waits)
        schedule_wait_for(operation);
    return context->fault;
}

static CUresult submit_linear(CUdeviceptr to, unsigned to_type, CUdeviceptr from,
                              unsigned from_type, size_t bytes, CUstream stream, bool async)
{
    const struct copy copy = {
        .to.address = to, .from.address = from, .width = bytes, .height = 1, .bytes = bytes};
    return submit(copy, to_type, from_type, stream, async);
}

static bool lay_out(struct side *side, const CUDA_MEMCPY3D *copy, size_t x, size_t y, size_t z,
                    size_t pitch, size_t height)
{
    side->pitch = pitch;
    side->slice_pitch = pitch * height;
    side->address += x + y * pitch + z * side->slice_pitch;
    if (copy->Height == 1 && copy->Depth == 1)
        return true;
    return pitch <= MAX_PITCH && x + copy->WidthInBytes <= pitch &&
           (copy->Depth == 1 || y + copy->Height <= height);
}

CUresult copy_3d(const CUDA_MEMCPY3D *copy, CUstream stream, bool async)
{
    if (!copy)
        return ERROR_INVALID_VALUE;
    struct copy shape = {
        .to.address =
            copy->dstMemoryType == CU_MEMORYTYPE_HOST ? (uintptr_t)copy->dstHost : copy->dstDevice,
        .from.address =
            copy->srcMemoryType == CU_MEMORYTYPE_HOST ? (uintptr_t)copy->srcHost : copy->srcDevice,
        .width = copy->WidthInBytes,
        .height = copy->Height,
        .bytes = copy->WidthInBytes * copy->Height * copy->Depth,
    };
    if (shape.bytes && (!lay_out(&shape.to, copy, copy->dstXInBytes, copy->dstY, copy->dstZ,
                                 copy->dstPitch, copy->dstHeight) ||
                        !lay_out(&shape.from, copy, copy->srcXInBytes, copy->srcY, copy->srcZ,
                                 copy->srcPitch, copy->srcHeight)))
        return ERROR_INVALID_VALUE;
    return submit(shape, copy->dstMemoryType, copy->srcMemoryType, stream, async);
}

CUresult copy_upload(CUdeviceptr to, const void *from, size_t bytes, CUstream stream, bool async)
{
    return submit_linear(to, CU_MEMORYTYPE_DEVICE, (uintptr_t)from, CU_MEMORYTYPE_HOST, bytes,
                         stream, async);
}

CUresult copy_download(void *to, CUdeviceptr from, size_t bytes, CUstream stream, bool async)
{
    return submit_linear((uintptr_t)to, CU_MEMORYTYPE_HOST, from, CU_MEMORYTYPE_DEVICE, bytes,
                         stream, async);
}

CUresult copy_on_device(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream, bool async)
{
    return submit_linear(to, CU_MEMORYTYPE_DEVICE, from, CU_MEMORYTYPE_DEVICE, bytes, stream,
                         async);
}

CUresult copy_inferred(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream, bool async)
{
    return submit_linear(to, CU_MEMORYTYPE_UNIFIED, from, CU_MEMORYTYPE_UNIFIED, bytes, stream,
                         async);
}
