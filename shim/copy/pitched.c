#include "copy/pitched.h"

/* Below these, no sum of the products here overflows. The first is also the largest pitch that a
 * device accepts. */
#define MAX_PITCH ((size_t)INT32_MAX)
#define MAX_ROWS ((size_t)INT32_MAX)

struct pitched_side {
    unsigned type;
    const void *host;
    CUdeviceptr device;
    size_t x, y, z;
    size_t pitch, height;
};

static bool is_regular(const struct pitched_side *side, const CUDA_MEMCPY3D *volume)
{
    bool is_memory = (side->type == CU_MEMORYTYPE_HOST && side->host) ||
                     side->type == CU_MEMORYTYPE_DEVICE || side->type == CU_MEMORYTYPE_UNIFIED;
    return is_memory && side->pitch <= MAX_PITCH && side->height <= MAX_ROWS &&
           side->x <= side->pitch && volume->WidthInBytes <= side->pitch - side->x &&
           side->y <= side->height && volume->Height <= side->height - side->y &&
           side->z <= MAX_ROWS && volume->Depth <= MAX_ROWS &&
           (side->z + volume->Depth) * side->height <= MAX_ROWS;
}

static struct endpoint describe(const struct pitched_side *side, const CUDA_MEMCPY3D *volume)
{
    bool is_host = side->type == CU_MEMORYTYPE_HOST;
    size_t slice_pitch = side->pitch * side->height;
    uint64_t base = is_host ? (uintptr_t)side->host : side->device;
    base += side->z * slice_pitch + side->y * side->pitch + side->x;

    struct endpoint endpoint = {
        .side = is_host ? SIDE_HOST : SIDE_DEVICE,
        .layout = {base, volume->WidthInBytes, side->pitch, volume->Height, slice_pitch},
    };
    if (side->type == CU_MEMORYTYPE_UNIFIED)
        endpoint.side = SIDE_INFERRED;
    if (volume->Depth == 1 || side->height == volume->Height) {
        endpoint.layout.rows *= volume->Depth;
        if (side->pitch == volume->WidthInBytes)
            endpoint.layout = layout_linear(base, side->pitch * endpoint.layout.rows);
    }
    return endpoint;
}

void pitched_describe_3d(const CUDA_MEMCPY3D *volume, struct copy_call *call)
{
    struct pitched_side from = {volume->srcMemoryType, volume->srcHost,  volume->srcDevice,
                                volume->srcXInBytes,   volume->srcY,     volume->srcZ,
                                volume->srcPitch,      volume->srcHeight};
    struct pitched_side to = {volume->dstMemoryType, volume->dstHost,  volume->dstDevice,
                              volume->dstXInBytes,   volume->dstY,     volume->dstZ,
                              volume->dstPitch,      volume->dstHeight};
    call->from = describe(&from, volume);
    call->to = describe(&to, volume);
    call->bytes = volume->WidthInBytes * volume->Height * volume->Depth;
    call->is_pitched = true;
    call->is_irregular = !is_regular(&from, volume) || !is_regular(&to, volume) || volume->srcLOD ||
                         volume->dstLOD || volume->reserved0 || volume->reserved1;
}

void pitched_describe_2d(const CUDA_MEMCPY2D *plane, struct copy_call *call)
{
    CUDA_MEMCPY3D volume = {
        .srcXInBytes = plane->srcXInBytes,
        .srcY = plane->srcY,
        .srcMemoryType = plane->srcMemoryType,
        .srcHost = plane->srcHost,
        .srcDevice = plane->srcDevice,
        .srcPitch = plane->srcPitch,
        .srcHeight = plane->srcY + plane->Height,
        .dstXInBytes = plane->dstXInBytes,
        .dstY = plane->dstY,
        .dstMemoryType = plane->dstMemoryType,
        .dstHost = plane->dstHost,
        .dstDevice = plane->dstDevice,
        .dstPitch = plane->dstPitch,
        .dstHeight = plane->dstY + plane->Height,
        .WidthInBytes = plane->WidthInBytes,
        .Height = plane->Height,
        .Depth = 1,
    };
    pitched_describe_3d(&volume, call);
}
