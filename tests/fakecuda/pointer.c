/* What the driver tells about an address. */
#include <string.h>

#include "memory.h"

enum {
    ATTRIBUTE_DEVICE_POINTER = 3,
    ATTRIBUTE_HOST_POINTER = 4,
    ATTRIBUTE_MAPPED = 13,
    ATTRIBUTE_MAPPING_SIZE = 18,
    ATTRIBUTE_MAPPING_BASE = 19,
    NO_DEVICE_ORDINAL = -2,
};

static CUresult put_32(void *value, int number)
{
    memcpy(value, &number, sizeof(number));
    return CUDA_SUCCESS;
}

static CUresult put_64(void *value, uint64_t number)
{
    memcpy(value, &number, sizeof(number));
    return CUDA_SUCCESS;
}

static int memory_type(const struct region *region)
{
    if (!region->id)
        return 0;
    return region_is_host(region) ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
}

static CUresult describe(void *value, unsigned attribute, CUdeviceptr address)
{
    static const struct region unknown = {.device = NO_DEVICE_ORDINAL};
    const struct region *region = region_find(address);
    if (!region)
        region = &unknown;
    /* For mapped memory the range is the reservation, mapped or not. */
    const struct region *range = region_find_reservation(address);
    if (!range)
        range = region;
    bool known = region != &unknown;
    switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT:
        return put_64(value, (uintptr_t)region->context);
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
        return put_32(value, memory_type(region));
    case ATTRIBUTE_DEVICE_POINTER:
        return put_64(value, known ? address : 0);
    case ATTRIBUTE_HOST_POINTER:
        return put_64(value, region_is_device_address(address) ? 0 : address);
    case CU_POINTER_ATTRIBUTE_SYNC_MEMOPS:
        return put_32(value, region->sync_memops);
    case CU_POINTER_ATTRIBUTE_BUFFER_ID:
        return put_64(value, region->id);
    case CU_POINTER_ATTRIBUTE_IS_MANAGED:
        return put_32(value, region->kind == REGION_MANAGED);
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
        return put_32(value, region->device);
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
        return put_64(value, range->start);
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
        return put_64(value, range->bytes);
    case ATTRIBUTE_MAPPED:
        return put_32(value, known);
    case CU_POINTER_ATTRIBUTE_ACCESS_FLAGS:
        return put_32(value,
                      region_covering(address, 1) ? CU_POINTER_ATTRIBUTE_ACCESS_FLAG_READWRITE : 0);
    case CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE:
        return put_64(value, (uintptr_t)region->pool);
    case ATTRIBUTE_MAPPING_SIZE:
        return put_64(value, region->bytes);
    case ATTRIBUTE_MAPPING_BASE:
        return put_64(value, region->start);
    default:
        return ERROR_INVALID_VALUE;
    }
}

CUresult pointer_attribute(void *value, unsigned attribute, CUdeviceptr address)
{
    return region_find(address) ? describe(value, attribute, address) : ERROR_INVALID_VALUE;
}

CUresult pointer_attributes(unsigned count, const unsigned *attributes, void **values,
                            CUdeviceptr address)
{
    CUresult result = CUDA_SUCCESS;
    for (unsigned i = 0; i < count && !result; i++)
        result = settings.documented_only && attributes[i] == CU_POINTER_ATTRIBUTE_ACCESS_FLAGS
                     ? ERROR_INVALID_VALUE
                     : describe(values[i], attributes[i], address);
    return result;
}

CUresult pointer_set_attribute(const void *value, unsigned attribute, CUdeviceptr address)
{
    struct region *region = region_find(address);
    if (!region || attribute != CU_POINTER_ATTRIBUTE_SYNC_MEMOPS)
        return ERROR_INVALID_VALUE;
    region->sync_memops = *(const unsigned *)value != 0;
    return CUDA_SUCCESS;
}

CUresult pointer_range(CUdeviceptr *base, size_t *bytes, CUdeviceptr address)
{
    const struct region *region = region_find(address);
    if (!region)
        return ERROR_NOT_FOUND;
    if (base)
        *base = region->start;
    if (bytes)
        *bytes = region->bytes;
    return CUDA_SUCCESS;
}

CUresult pointer_on_device(CUdeviceptr *address, const void *host)
{
    const struct region *region = region_find((uintptr_t)host);
    if (!region || !region_is_host(region))
        return ERROR_INVALID_VALUE;
    *address = (uintptr_t)host;
    return CUDA_SUCCESS;
}

CUresult pointer_export(CUipcMemHandle *handle, CUdeviceptr address)
{
    const struct region *region = region_find(address);
    if (!region || region->kind != REGION_DEVICE)
        return ERROR_INVALID_VALUE;
    memset(handle, 0, sizeof(*handle));
    put_64(handle->reserved + sizeof(uint64_t), region->bytes);
    return put_64(handle->reserved, region->id);
}

/* A new block of the same size stands in for the other process's. */
CUresult pointer_import(CUdeviceptr *address, const CUipcMemHandle *handle)
{
    uint64_t bytes;
    memcpy(&bytes, handle->reserved + sizeof(uint64_t), sizeof(bytes));
    return memory_allocate(address, bytes, REGION_DEVICE);
}
