#include "copy/dma.h"

#include "driver/driver.h"

static CUresult queue_run(const struct transfer *transfer, CUdeviceptr device, char *packed,
                          size_t bytes)
{
    if (transfer->direction == DIRECTION_UPLOAD)
        return driver.cuMemcpyHtoDAsync_v2(device, packed, bytes, transfer->stream);
    return driver.cuMemcpyDtoHAsync_v2(packed, device, bytes, transfer->stream);
}

static CUresult queue_rows(const struct transfer *transfer, CUdeviceptr device, char *packed,
                           size_t rows)
{
    CUDA_MEMCPY2D copy = {.WidthInBytes = transfer->device.width, .Height = rows};
    if (transfer->direction == DIRECTION_UPLOAD) {
        copy.srcMemoryType = CU_MEMORYTYPE_HOST;
        copy.srcHost = packed;
        copy.srcPitch = transfer->device.width;
        copy.dstMemoryType = CU_MEMORYTYPE_DEVICE;
        copy.dstDevice = device;
        copy.dstPitch = transfer->device.pitch;
    } else {
        copy.srcMemoryType = CU_MEMORYTYPE_DEVICE;
        copy.srcDevice = device;
        copy.srcPitch = transfer->device.pitch;
        copy.dstMemoryType = CU_MEMORYTYPE_HOST;
        copy.dstHost = packed;
        copy.dstPitch = transfer->device.width;
    }
    return driver.cuMemcpy2DAsync_v2(&copy, transfer->stream);
}

CUresult dma_queue(const struct transfer *transfer, size_t offset, char *packed, size_t bytes)
{
    const struct layout *device = &transfer->device;
    CUresult result = CUDA_SUCCESS;
    for (size_t end = offset + bytes; offset < end && result == CUDA_SUCCESS;) {
        size_t run = min_u64(end - offset, layout_run(device, offset));
        size_t rows_left_in_slice = device->rows - offset / device->width % device->rows;
        size_t rows = min_u64((end - offset) / device->width, rows_left_in_slice);
        if (run == device->width && rows > 1) {
            run *= rows;
            result = queue_rows(transfer, layout_address(device, offset), packed, rows);
        } else {
            result = queue_run(transfer, layout_address(device, offset), packed, run);
        }
        offset += run;
        packed += run;
    }
    return result;
}

CUresult dma_stream_is_busy(CUstream stream, bool *is_busy)
{
    CUresult result = driver.cuStreamQuery(stream);
    if (result == CUDA_SUCCESS && stream != CU_STREAM_LEGACY) {
        /* An empty blocking stream still queues behind the legacy stream. */
        unsigned flags = 0;
        if (stream != CU_STREAM_PER_THREAD)
            result = driver.cuStreamGetFlags(stream, &flags);
        if (result == CUDA_SUCCESS && !(flags & CU_STREAM_NON_BLOCKING))
            result = driver.cuStreamQuery(CU_STREAM_LEGACY);
    }
    *is_busy = result == CUDA_ERROR_NOT_READY;
    return *is_busy ? CUDA_SUCCESS : result;
}
