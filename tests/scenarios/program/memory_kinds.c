/* Device memory that does not come from cuMemAlloc, and copies that name no direction. */
#include "vmm.h"

#define GRANULES (LARGE / VMM_GRANULE)

static void expect_round_trips(CUdeviceptr device)
{
    expect("round trip on an idle stream", round_trip(stream, device, OLD), true);
    keep_busy(stream);
    expect("round trip behind work", round_trip(stream, device, NEW), true);
    expect_device("destination", device, LARGE, NEW);
}

static void stream_ordered(void)
{
    CUdeviceptr device = 0;
    CUdeviceptr seen = cuda_device_alloc(LARGE);
    CUDA_CHECK(cu.MemAllocAsync(&device, LARGE, stream));
    expect_round_trips(device);

    heading("allocated again while a queued kernel still reads the block");
    CUDA_CHECK(kernel_delayed_read(&kernels, stream, seen, device, LARGE, hold_ns()));
    CUDA_CHECK(cu.MemFreeAsync(device, stream));
    CUDA_CHECK(cu.MemAllocAsync(&device, LARGE, stream));
    expect("round trip", round_trip(stream, device, NEW + 1), true);
    expect_device("what the kernel read", seen, LARGE, NEW);
}

static void vmm_allow(CUdeviceptr granule, unsigned flags)
{
    struct vmm_access access = {.location.type = CU_MEM_LOCATION_TYPE_DEVICE, .flags = flags};
    CUDA_CHECK(cu.MemSetAccess(granule, VMM_GRANULE, &access, 1));
}

/* LARGE bytes, each granule a mapping of its own, in a reservation that goes on past them. */
static CUdeviceptr vmm_segments(void)
{
    CUdeviceptr base = 0;
    CUDA_CHECK(cu.MemAddressReserve(&base, 2 * LARGE, 0, 0, 0));
    for (size_t i = 0; i < GRANULES; i++) {
        CUmemGenericAllocationHandle handle = 0;
        CUDA_CHECK(vmm_create(&handle, VMM_GRANULE));
        CUDA_CHECK(cu.MemMap(base + i * VMM_GRANULE, VMM_GRANULE, 0, handle, 0));
        vmm_allow(base + i * VMM_GRANULE, CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
    }
    return base;
}

static void vmm_spanning(void)
{
    expect_round_trips(vmm_segments());
}

static void vmm_unmapped(int granule)
{
    CUdeviceptr base = vmm_segments();
    char *host = host_with(LARGE, NEW);
    CUDA_CHECK(kernel_fill(&kernels, stream, base, LARGE, OLD));
    CUDA_CHECK(cu.StreamSynchronize(stream));
    CUDA_CHECK(cu.MemUnmap(base + (size_t)granule * VMM_GRANULE, VMM_GRANULE));
    expect("upload", cu.MemcpyHtoD(base, host, LARGE), CUDA_ERROR_INVALID_VALUE);
    expect("download", cu.MemcpyDtoH(host, base, LARGE), CUDA_ERROR_INVALID_VALUE);
    expect_host("host", host, LARGE, NEW);
    expect_device("first mapping", base, VMM_GRANULE, OLD);
}

static void managed(void)
{
    CUdeviceptr shared = 0;
    CUdeviceptr device = device_with(LARGE, OLD);
    CUDA_CHECK(cu.MemAllocManaged(&shared, LARGE, CU_MEM_ATTACH_GLOBAL));
    expect_round_trips(shared);

    heading("as a source that a queued kernel writes");
    keep_busy(stream);
    CUDA_CHECK(kernel_fill(&kernels, stream, shared, LARGE, NEW + 1));
    expect("upload", cu.MemcpyHtoDAsync(device, cuda_pointer(shared), LARGE, stream), CUDA_SUCCESS);
    expect_device("destination", device, LARGE, NEW + 1);
}

static void module_symbol(void)
{
    expect_round_trips(kernels.symbol + KERNELS_SYMBOL_BYTES - LARGE);
}

static void inferred_direction(int per_thread)
{
    const struct cuda_api *api = per_thread ? &cu_per_thread : &cu;
    char *hosts[] = {host_with(LARGE, NEW), host_map(LARGE), host_map(LARGE), host_map(LARGE)};
    CUdeviceptr first = cuda_device_alloc(LARGE);
    CUdeviceptr second = cuda_device_alloc(LARGE);
    expect("upload", api->Memcpy(first, cuda_address(hosts[0]), LARGE), CUDA_SUCCESS);
    expect("device to device", api->Memcpy(second, first, LARGE), CUDA_SUCCESS);
    expect("download", api->Memcpy(cuda_address(hosts[1]), second, LARGE), CUDA_SUCCESS);
    expect("host to host", api->Memcpy(cuda_address(hosts[2]), cuda_address(hosts[1]), LARGE),
           CUDA_SUCCESS);
    CUDA_CHECK(api->MemsetD8Async(first, 0, LARGE, NULL));
    expect("async upload", api->MemcpyAsync(first, cuda_address(hosts[2]), LARGE, NULL),
           CUDA_SUCCESS);
    expect("async download", api->MemcpyAsync(cuda_address(hosts[3]), first, LARGE, NULL),
           CUDA_SUCCESS);
    expect_host("end of the chain", hosts[3], LARGE, NEW);
}

static const struct scenario scenarios[] = {
    {"stream_ordered_memory", .run = stream_ordered},
    {"vmm_spanning_mappings", .run = vmm_spanning},
    {"vmm_hole", .run_with = vmm_unmapped, .variant = 1},
    {"vmm_past_last_mapping", .run_with = vmm_unmapped, .variant = GRANULES - 1},
    {"managed_memory", .run = managed},
    {"module_symbol", .run = module_symbol},
    {"inferred_direction", .run_with = inferred_direction, .variant = false},
    {"inferred_direction_per_thread", .run_with = inferred_direction, .variant = true},
};
REGISTER(scenarios)
