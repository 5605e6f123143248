#include "copy/eligibility.h"

#include "common/exit.h"
#include "copy/hazards/flags.h"
#include "copy/hazards/ranges.h"
#include "driver/driver.h"

struct pointer {
    unsigned type; /* 0: unknown to the driver, so pageable */
    unsigned is_managed;
    int device;
    CUcontext context; /* NULL for memory that belongs to a device, not to a context */
    CUdeviceptr range_start;
    size_t range_size;
};

static bool inspect(uint64_t address, struct pointer *pointer)
{
    unsigned attributes[] = {
        CU_POINTER_ATTRIBUTE_MEMORY_TYPE,      CU_POINTER_ATTRIBUTE_IS_MANAGED,
        CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,   CU_POINTER_ATTRIBUTE_CONTEXT,
        CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, CU_POINTER_ATTRIBUTE_RANGE_SIZE,
    };
    void *values[] = {&pointer->type,    &pointer->is_managed,  &pointer->device,
                      &pointer->context, &pointer->range_start, &pointer->range_size};
    *pointer = (struct pointer){0};
    return driver.cuPointerGetAttributes(sizeof attributes / sizeof *attributes, attributes, values,
                                         address) == CUDA_SUCCESS;
}

static bool read_attribute(unsigned attribute, void *value, uint64_t address)
{
    return driver.cuPointerGetAttributes(1, &attribute, &value, address) == CUDA_SUCCESS;
}

/* Drivers answer ACCESS_FLAGS, but cuPointerGetAttributes' documentation does not list it. Without
 * it: only mappings made by cuMemMap can be protected from their own device, and those belong to
 * neither a context nor a pool. */
static bool is_writable(const struct pointer *pointer, uint64_t address)
{
    unsigned access = 0;
    if (read_attribute(CU_POINTER_ATTRIBUTE_ACCESS_FLAGS, &access, address))
        return access == CU_POINTER_ATTRIBUTE_ACCESS_FLAG_READWRITE;
    CUmemLocation device = {CU_MEM_LOCATION_TYPE_DEVICE, pointer->device};
    unsigned long long flags = 0;
    if (driver.cuMemGetAccess(&flags, &device, address) == CUDA_SUCCESS)
        return flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
    CUmemoryPool pool = NULL;
    return pointer->context ||
           (read_attribute(CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE, (void *)&pool, address) && pool);
}

static bool covers(const struct pointer *pointer, uint64_t start, size_t bytes)
{
    return start >= pointer->range_start && bytes <= pointer->range_size &&
           start - pointer->range_start <= pointer->range_size - bytes;
}

__attribute__((noinline)) static enum side infer_side(const struct endpoint *endpoint)
{
    if (exit_has_begun())
        return SIDE_INFERRED;
    unsigned type = 0;
    if (!read_attribute(CU_POINTER_ATTRIBUTE_MEMORY_TYPE, &type, endpoint->layout.base))
        return SIDE_INFERRED;
    return type == 0 || type == CU_MEMORYTYPE_HOST ? SIDE_HOST : SIDE_DEVICE;
}

bool eligibility_direction(const struct copy_call *call, enum direction *direction)
{
    enum side to = call->to.side == SIDE_INFERRED ? infer_side(&call->to) : call->to.side;
    enum side from = call->from.side == SIDE_INFERRED ? infer_side(&call->from) : call->from.side;
    *direction = to == SIDE_DEVICE ? DIRECTION_UPLOAD : DIRECTION_DOWNLOAD;
    return to != from && to != SIDE_INFERRED && from != SIDE_INFERRED;
}

enum pass_reason eligibility_check_host(const struct transfer *transfer)
{
    uint64_t start = transfer->host.base;
    size_t bytes = layout_extent(&transfer->host, transfer->bytes);
    struct pointer first;
    struct pointer last;
    if (!start || start + bytes < start || !inspect(start, &first))
        return PASS_DOUBT;
    if (first.is_managed)
        return PASS_MANAGED;
    if (first.type == CU_MEMORYTYPE_HOST)
        return covers(&first, start, bytes) ? PASS_PINNED : PASS_PARTLY_REGISTERED;
    if (first.type || !inspect(start + bytes - 1, &last))
        return PASS_DOUBT;
    if (last.type || ranges_overlap(&pinned_ranges, start, bytes))
        return PASS_PARTLY_REGISTERED;
    return PASS_NONE;
}

/* The driver copies nothing if any part of the range is bad, so all of it is checked before a first
 * chunk goes. A cuMemAddressReserve range can have unmapped holes: walk its mappings. */
enum pass_reason eligibility_check_device(const struct transfer *transfer, CUcontext context)
{
    uint64_t start = transfer->device.base;
    size_t bytes = layout_extent(&transfer->device, transfer->bytes);
    CUdevice device;
    if (start + bytes < start || driver.cuCtxGetDevice(&device) != CUDA_SUCCESS)
        return PASS_DOUBT;
    for (uint64_t at = start; at < start + bytes;) {
        struct pointer pointer;
        if (!inspect(at, &pointer))
            return PASS_DOUBT;
        if (pointer.is_managed)
            return PASS_MANAGED;
        if (pointer.type != CU_MEMORYTYPE_DEVICE || !covers(&pointer, start, bytes))
            return PASS_DOUBT;
        if (pointer.device != device || (pointer.context && pointer.context != context))
            return PASS_PEER;

        CUdeviceptr base = 0;
        size_t mapped = 0;
        if (!is_writable(&pointer, at) ||
            driver.cuMemGetAddressRange_v2(&base, &mapped, at) != CUDA_SUCCESS ||
            base + mapped <= at)
            return PASS_DOUBT;
        at = base + mapped;
    }
    return ranges_overlap(&imported_ranges, start, bytes) ? PASS_PEER : PASS_NONE;
}

bool eligibility_owns_stream(CUcontext context, CUstream stream)
{
    if (flags_has_context_wait())
        return false;
    CUcontext owner = NULL;
    return stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD ||
           (driver.cuStreamGetCtx(stream, &owner) == CUDA_SUCCESS && owner == context);
}
