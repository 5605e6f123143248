/* Virtual memory management. Contents belong to the address, so two mappings of one allocation do
 * not share them. */
#include <sys/mman.h>

#include "context.h"
#include "memory.h"

struct physical {
    struct handle handle;
    CUdevice device;
    size_t bytes;
    unsigned references; /* the program's handle and each mapping */
    bool on_host;
};

static struct handles physicals = {.object_size = sizeof(struct physical),
                                   .stale_message = "a released allocation handle is used"};

static bool is_whole(uint64_t size)
{
    return size && size % GRANULARITY == 0;
}

static void unreference(struct physical *physical)
{
    if (--physical->references)
        return;
    devices[physical->device].used_bytes -= physical->on_host ? 0 : physical->bytes;
    handle_destroy(physical);
}

CUresult vmm_granularity(size_t *granularity)
{
    *granularity = GRANULARITY;
    return CUDA_SUCCESS;
}

CUresult vmm_reserve(CUdeviceptr *address, size_t bytes)
{
    if (!is_whole(bytes))
        return ERROR_INVALID_VALUE;
    const struct region *reservation = region_allocate(REGION_RESERVED, bytes, NULL);
    if (!reservation)
        return ERROR_OUT_OF_MEMORY;
    *address = reservation->start;
    return CUDA_SUCCESS;
}

CUresult vmm_free_reservation(CUdeviceptr address, size_t bytes)
{
    struct region *reservation = region_find_reservation(address);
    if (!reservation || reservation->start != address || reservation->bytes != bytes)
        return ERROR_INVALID_VALUE;
    region_destroy(reservation);
    return CUDA_SUCCESS;
}

CUresult vmm_create(CUmemGenericAllocationHandle *handle, size_t bytes,
                    const CUmemAllocationProp *properties)
{
    if (!is_whole(bytes) || !properties)
        return ERROR_INVALID_VALUE;
    bool on_host = location_is_host(&properties->location);
    if (!on_host && properties->location.type != CU_MEM_LOCATION_TYPE_DEVICE)
        return ERROR_INVALID_VALUE;
    CUdevice device = properties->location.id;
    if (device_check(device))
        return ERROR_INVALID_DEVICE;
    if (!on_host && !device_charge(device, bytes))
        return ERROR_OUT_OF_MEMORY;
    struct physical *physical = handle_create(&physicals);
    *physical = (struct physical){physical->handle, device, bytes, 1, on_host};
    *handle = (uintptr_t)physical;
    return CUDA_SUCCESS;
}

CUresult vmm_release(CUmemGenericAllocationHandle handle)
{
    if (handle_check(&physicals, as_pointer(handle)))
        return ERROR_INVALID_VALUE;
    unreference(as_pointer(handle));
    return CUDA_SUCCESS;
}

CUresult vmm_map(CUdeviceptr address, size_t bytes, CUmemGenericAllocationHandle handle)
{
    struct physical *physical = as_pointer(handle);
    if (handle_check(&physicals, physical) || bytes != physical->bytes || !is_whole(address) ||
        !region_find_reservation(address) || !region_find_reservation(address + bytes - 1))
        return ERROR_INVALID_VALUE;
    struct region *region = region_add(REGION_MAPPED, address, bytes, NULL);
    if (!region)
        return ERROR_INVALID_VALUE;
    region->device = physical->device;
    region->physical = physical;
    region->inaccessible = true;
    region->on_host = physical->on_host;
    if (region->on_host)
        mprotect(as_pointer(address), bytes, PROT_READ | PROT_WRITE);
    physical->references++;
    return CUDA_SUCCESS;
}

static struct region *mapping_at(CUdeviceptr address)
{
    struct region *region = region_find(address);
    return region && region->kind == REGION_MAPPED && region->start == address ? region : NULL;
}

CUresult vmm_unmap(CUdeviceptr address, size_t bytes)
{
    for (CUdeviceptr end = address + bytes; address < end;) {
        struct region *region = mapping_at(address);
        if (!region)
            return ERROR_INVALID_VALUE;
        address += region->bytes;
        if (region->on_host)
            mprotect(as_pointer(region->start), region->bytes, PROT_NONE);
        unreference(region->physical);
        region_destroy(region);
    }
    return CUDA_SUCCESS;
}

CUresult vmm_set_access(CUdeviceptr address, size_t bytes, const struct access_description *access)
{
    for (CUdeviceptr end = address + bytes; address < end;) {
        struct region *region = mapping_at(address);
        if (!region || !access)
            return ERROR_INVALID_VALUE;
        address += region->bytes;
        region->inaccessible = access->flags == 0;
    }
    return CUDA_SUCCESS;
}

CUresult vmm_get_access(unsigned long long *flags, CUdeviceptr address)
{
    const struct region *region = region_find(address);
    if (!region || region->kind != REGION_MAPPED)
        return ERROR_INVALID_VALUE;
    *flags = region->inaccessible ? 0 : CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
    return CUDA_SUCCESS;
}
