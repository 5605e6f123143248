/* The calls that come down to other copies, and fills. */
#include <string.h>

#include "copy.h"
#include "memory.h"
#include "stream.h"

struct fill {
    CUdeviceptr address;
    uint32_t value;
    size_t element_size, bytes;
};

static CUDA_MEMCPY3D one_slice(const CUDA_MEMCPY2D *copy)
{
    return (CUDA_MEMCPY3D){
        .srcXInBytes = copy->srcXInBytes,
        .srcY = copy->srcY,
        .srcMemoryType = copy->srcMemoryType,
        .srcHost = copy->srcHost,
        .srcDevice = copy->srcDevice,
        .srcPitch = copy->srcPitch,
        .dstXInBytes = copy->dstXInBytes,
        .dstY = copy->dstY,
        .dstMemoryType = copy->dstMemoryType,
        .dstHost = copy->dstHost,
        .dstDevice = copy->dstDevice,
        .dstPitch = copy->dstPitch,
        .WidthInBytes = copy->WidthInBytes,
        .Height = copy->Height,
        .Depth = 1,
    };
}

CUresult copy_2d(const CUDA_MEMCPY2D *copy, CUstream stream, bool async)
{
    if (!copy)
        return ERROR_INVALID_VALUE;
    const CUDA_MEMCPY3D slice = one_slice(copy);
    return copy_3d(&slice, stream, async);
}

CUresult copy_batch(const CUdeviceptr *to, const CUdeviceptr *from, const size_t *sizes,
                    size_t count, CUstream stream)
{
    CUresult result = stream == CU_STREAM_LEGACY ? ERROR_INVALID_VALUE : CUDA_SUCCESS;
    for (size_t i = 0; i < count && !result; i++)
        result = copy_inferred(to[i], from[i], sizes[i], stream, true);
    return result;
}

const void *copy_inferred_host(CUdeviceptr to, CUdeviceptr from)
{
    CUdeviceptr host = region_is_device_address(from) ? to : from;
    return region_is_device_address(host) ? NULL : as_pointer(host);
}

const void *copy_3d_host(const CUDA_MEMCPY3D *copy)
{
    if (!copy)
        return NULL;
    if (copy->srcMemoryType == CU_MEMORYTYPE_HOST)
        return copy->srcHost;
    if (copy->dstMemoryType == CU_MEMORYTYPE_HOST)
        return copy->dstHost;
    return copy_inferred_host(copy->dstDevice, copy->srcDevice);
}

const void *copy_2d_host(const CUDA_MEMCPY2D *copy)
{
    if (!copy)
        return NULL;
    const CUDA_MEMCPY3D slice = one_slice(copy);
    return copy_3d_host(&slice);
}

static bool run_fill(struct operation *operation, uint64_t now)
{
    (void)now;
    const struct fill *fill = operation->work.data;
    char *memory = region_memory(fill->address, fill->bytes);
    if (!memory)
        misuse("a queued fill's memory is freed or not yet allocated");
    if (fill->element_size == 1)
        memset(memory, (int)fill->value, fill->bytes);
    else
        for (size_t i = 0; i < fill->bytes; i += sizeof(fill->value))
            memcpy(memory + i, &fill->value, sizeof(fill->value));
    return true;
}

CUresult copy_fill(CUdeviceptr to, uint32_t value, size_t element_size, size_t count,
                   CUstream stream)
{
    struct fill fill = {to, value, element_size, element_size * count};
    if (count == 0)
        return CUDA_SUCCESS;
    if (to % element_size || !region_covering(to, fill.bytes))
        return ERROR_INVALID_VALUE;
    return stream_submit(stream,
                         &(struct work){.step = run_fill, .size = sizeof(fill), .data = &fill});
}
