/* The plain allocation calls. */
#include "memory.h"

#include "stream.h"

#define PITCH_ALIGNMENT 512

CUresult memory_info(size_t *available, size_t *total)
{
    if (available)
        *available = settings.memory - devices[context_current()->device].used_bytes;
    if (total)
        *total = settings.memory;
    return CUDA_SUCCESS;
}

CUresult memory_allocate(CUdeviceptr *address, size_t bytes, enum region_kind kind)
{
    CUresult result = !address || !bytes ? ERROR_INVALID_VALUE : capture_check_unsafe_call();
    if (result)
        return result;
    const struct region *region = region_allocate(kind, bytes, context_current());
    if (!region)
        return ERROR_OUT_OF_MEMORY;
    *address = region->start;
    if (kind == REGION_DEVICE)
        schedule_spend(settings.alloc_ns);
    return CUDA_SUCCESS;
}

CUresult memory_allocate_pitched(CUdeviceptr *address, size_t *pitch, size_t width, size_t height)
{
    *pitch = round_up(width, PITCH_ALIGNMENT);
    return memory_allocate(address, *pitch * height, REGION_DEVICE);
}

/* Waits for the device first, as the driver does, unless the memory is a pool's. */
static CUresult release(CUdeviceptr address, unsigned kinds, CUresult if_unknown)
{
    struct region *region = region_find(address);
    if (!region || !(kinds & (1U << region->kind)))
        return if_unknown;
    if (region->start != address || region->freeing)
        return ERROR_INVALID_VALUE;
    CUresult result = capture_check_unsafe_call();
    if (result)
        return result;
    CUcontext owner = region->context;
    uint64_t id = region->id;
    if (owner) {
        schedule_drain(owner, false);
        if (owner->fault)
            return owner->fault;
    }
    region = region_find(address);
    if (!region || region->id != id)
        return ERROR_INVALID_VALUE;
    region_destroy(region);
    return CUDA_SUCCESS;
}

CUresult memory_free(CUdeviceptr address)
{
    const unsigned kinds = 1U << REGION_DEVICE | 1U << REGION_MANAGED | 1U << REGION_POOLED;
    if (!address)
        return CUDA_SUCCESS;
    CUresult result = release(address, kinds, ERROR_INVALID_VALUE);
    schedule_spend(settings.alloc_ns);
    return result;
}

CUresult memory_allocate_host(void **address, size_t bytes)
{
    CUdeviceptr start = 0;
    CUresult result = bytes ? memory_allocate(&start, bytes, REGION_PINNED) : CUDA_SUCCESS;
    if (!result)
        *address = as_pointer(start);
    return result;
}

CUresult memory_free_host(void *address)
{
    return address ? release((uintptr_t)address, 1U << REGION_PINNED, ERROR_INVALID_VALUE)
                   : CUDA_SUCCESS;
}

CUresult memory_register(void *address, size_t bytes)
{
    CUdeviceptr start = (uintptr_t)address;
    if (!address || !bytes || region_is_device_address(start))
        return ERROR_INVALID_VALUE;
    CUresult result = capture_check_unsafe_call();
    if (!result && !region_add(REGION_REGISTERED, start, bytes, context_current()))
        result = ERROR_HOST_MEMORY_ALREADY_REGISTERED;
    return result;
}

CUresult memory_unregister(void *address)
{
    return release((uintptr_t)address, 1U << REGION_REGISTERED, ERROR_HOST_MEMORY_NOT_REGISTERED);
}

EXPORT fakecuda_get_usage_fn fakecuda_get_usage;
void fakecuda_get_usage(struct fakecuda_usage *usage)
{
    pthread_mutex_lock(&fake_lock);
    *usage = (struct fakecuda_usage){
        .contexts = context_count_active(),
        .streams = streams_count_created(NULL),
        .events = events_count(),
        .pools = pools_count_created(),
        .pinned_bytes = regions_pinned_bytes(),
    };
    for (int device = 0; device < settings.devices; device++)
        usage->device_bytes += devices[device].used_bytes;
    usage->device_bytes -= context_total_stream_bytes();
    pthread_mutex_unlock(&fake_lock);
}
