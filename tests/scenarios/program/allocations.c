/* Allocation tracking, and FEEDSHIM_ALLOC_CACHE. */
#include "vmm.h"

#define BLOCK (4 * MIB)

/* Of each kind: 2 MiB and 4 MiB, the first freed, then 2 MiB more, the 4 MiB freed. */
static void track(CUdeviceptr (*allocate)(size_t bytes), CUresult (*release)(CUdeviceptr))
{
    CUdeviceptr small = allocate(2 * MIB);
    CUdeviceptr large = allocate(4 * MIB);
    expect("free", release(small), CUDA_SUCCESS);
    allocate(2 * MIB);
    expect("free", release(large), CUDA_SUCCESS);
}

static CUdeviceptr allocate_pitched(size_t bytes)
{
    CUdeviceptr address = 0;
    size_t pitch = 0;
    CUDA_CHECK(cu.MemAllocPitch(&address, &pitch, 4000, bytes / 4096, 4));
    expect("pitch", (long long)pitch, 4096);
    return address;
}

static CUdeviceptr allocate_managed(size_t bytes)
{
    CUdeviceptr address = 0;
    CUDA_CHECK(cu.MemAllocManaged(&address, bytes, CU_MEM_ATTACH_GLOBAL));
    return address;
}

static CUdeviceptr allocate_in_stream(size_t bytes)
{
    CUdeviceptr address = 0;
    CUDA_CHECK(cu.MemAllocAsync(&address, bytes, stream));
    return address;
}

static CUresult free_in_stream(CUdeviceptr address)
{
    return cu.MemFreeAsync(address, stream);
}

static CUmemGenericAllocationHandle allocate_vmm(size_t bytes)
{
    CUmemGenericAllocationHandle handle = 0;
    CUDA_CHECK(vmm_create(&handle, bytes));
    return handle;
}

static CUdeviceptr allocate_pinned(size_t bytes)
{
    void *host = NULL;
    CUDA_CHECK(bytes == 2 * MIB ? cu.MemAllocHost(&host, bytes) : cu.MemHostAlloc(&host, bytes, 0));
    return cuda_address(host);
}

static CUresult free_pinned(CUdeviceptr address)
{
    return cu.MemFreeHost(cuda_pointer(address));
}

static void allocations_of_each_kind(int then_reset)
{
    track(cuda_device_alloc, cu.MemFree);
    track(allocate_pitched, cu.MemFree);
    track(allocate_managed, cu.MemFree);
    track(allocate_in_stream, free_in_stream);
    track(allocate_vmm, cu.MemRelease);
    track(allocate_pinned, free_pinned);
    /* The library's own memory must not count as the program's. */
    keep_busy(stream);
    expect("round trip", round_trip(stream, kernels.symbol, NEW), true);
    if (then_reset)
        CUDA_CHECK(cu.DevicePrimaryCtxReset(0));
}

static void use_and_free(size_t bytes, uint64_t seed)
{
    CUdeviceptr device = device_with(bytes, seed);
    expect_device("block", device, bytes, seed);
    expect("free", cu.MemFree(device), CUDA_SUCCESS);
}

static void cache_sizes(int growing)
{
    for (size_t i = 0; i < 4; i++)
        use_and_free(MIB + (growing ? i * MIB : 0), i);
}

static void cache_many_blocks(void)
{
    CUdeviceptr blocks[6];
    for (int round = 0; round < 2; round++) {
        for (size_t i = 0; i < COUNT(blocks); i++)
            blocks[i] = device_with(MIB, i);
        for (size_t i = 0; i < COUNT(blocks); i++) {
            expect_device("block", blocks[i], MIB, i);
            expect("free", cu.MemFree(blocks[i]), CUDA_SUCCESS);
        }
    }
}

static void cache_other_context(void)
{
    CUcontext other = NULL;
    CUcontext owner = NULL;
    use_and_free(BLOCK, OLD);
    CUDA_CHECK(cu.CtxCreate(&other, 0, 0));
    CUDA_CHECK(
        cu.PointerGetAttribute(&owner, CU_POINTER_ATTRIBUTE_CONTEXT, cuda_device_alloc(BLOCK)));
    expect("belongs to the current context", owner == other, true);
}

static void cache_after_reset(void)
{
    use_and_free(BLOCK, OLD);
    CUDA_CHECK(cu.DevicePrimaryCtxReset(0));
    scenario_start();
    use_and_free(BLOCK, NEW);
}

static void cache_free_after_fault(void)
{
    CUdeviceptr device = cuda_device_alloc(BLOCK);
    CUdeviceptr spare = cuda_device_alloc(BLOCK);
    expect("free before", cu.MemFree(spare), CUDA_SUCCESS);
    keep_busy(stream);
    CUDA_CHECK(kernel_fault(&kernels, stream));
    expect("free", cu.MemFree(device), CUDA_ERROR_ILLEGAL_ADDRESS);
    expect("allocate", cu.MemAlloc(&spare, BLOCK), CUDA_ERROR_ILLEGAL_ADDRESS);
}

static void cache_bad_frees(void)
{
    CUdeviceptr device = cuda_device_alloc(BLOCK);
    expect("free inside the block", cu.MemFree(device + MIB), CUDA_ERROR_INVALID_VALUE);
    expect("free", cu.MemFree(device), CUDA_SUCCESS);
    expect("second free", cu.MemFree(device), CUDA_ERROR_INVALID_VALUE);
    CUdeviceptr first = cuda_device_alloc(BLOCK);
    expect("handed out twice", cuda_device_alloc(BLOCK) == first, false);
}

static void cache_exported(void)
{
    CUipcMemHandle handle;
    CUdeviceptr device = cuda_device_alloc(BLOCK);
    CUDA_CHECK(cu.IpcGetMemHandle(&handle, device));
    expect("free", cu.MemFree(device), CUDA_SUCCESS);
    cuda_device_alloc(BLOCK);
}

static void cache_under_capture(void)
{
    CUgraph graph = NULL;
    CUdeviceptr device = cuda_device_alloc(BLOCK);
    CUdeviceptr more = 0;
    use_and_free(BLOCK, OLD);
    CUDA_CHECK(cu.StreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    expect("allocation refused", cu.MemAlloc(&more, BLOCK) != CUDA_SUCCESS, true);
    observe("free", cu.MemFree(device));
    observe("end of capture", cu.StreamEndCapture(stream, &graph));
}

static void cache_under_peer_access(void)
{
    cuda_start(1);
    CUDA_CHECK(cu.CtxEnablePeerAccess(primary, 0));
    CUDA_CHECK(cu.CtxSetCurrent(primary));
    cache_sizes(false);
}

static const struct scenario scenarios[] = {
    {"allocations_of_each_kind", .run_with = allocations_of_each_kind, .variant = false},
    {"allocations_then_reset", .run_with = allocations_of_each_kind, .variant = true},
    {"cache_same_size", .run_with = cache_sizes, .variant = false},
    {"cache_other_sizes", .run_with = cache_sizes, .variant = true},
    {"cache_many_blocks", .run = cache_many_blocks},
    {"cache_other_context", .run = cache_other_context},
    {"cache_after_reset", .run = cache_after_reset},
    {"cache_free_after_fault", .run = cache_free_after_fault},
    {"cache_bad_frees", .run = cache_bad_frees},
    {"cache_exported", .run = cache_exported},
    {"cache_under_capture", .run = cache_under_capture},
    {"cache_under_peer_access", .run = cache_under_peer_access},
};
REGISTER(scenarios)
