/* newest CASE ROUTE: recent driver functions that queue, capture, wait, or give host memory. The
 * route is dlsym, lookup or linked. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../fakecuda/fakecuda.h"
#include "driver/driver.h"
#include "steps.h"

#define DECLARE(symbol, ...) symbol##_fn symbol;
DRIVER_HOOKED_FUNCTIONS(DECLARE)

#define CALL(symbol, ...)                                                                          \
    CUDA_CHECK((strcmp(route, "linked") == 0                                                       \
                    ? (symbol)                                                                     \
                    : (symbol##_fn *)reach(route, #symbol, DRIVER_KNOWN_VERSION))(__VA_ARGS__))
#define VMM_BYTES (2 * MIB)

static const char *route;
static CUmemLocation host = {.type = 2};
static CUmemLocation device = {.type = CU_MEM_LOCATION_TYPE_DEVICE};

static bool is(const char *name, const char *wanted)
{
    return strcmp(name, wanted) == 0;
}

static void write_late(const char *name)
{
    struct fakecuda_copy copy = {cuda_address(source), cuda_device_alloc(BYTES), BYTES};
    CUDA_CHECK(kernel_fill(&kernels, NULL, copy.from, BYTES, NEW));
    CUDA_CHECK(kernel_spin(&kernels, NULL, HOLD));
    if (is(name, "cuLaunchHostFunc_v2"))
        CALL(cuLaunchHostFunc_v2, NULL, fill_source, NULL, 0);
    else if (is(name, "cuMemcpyWithAttributesAsync"))
        CALL(cuMemcpyWithAttributesAsync, copy.to, copy.from, BYTES, NULL, NULL);
    else if (is(name, "cuMemcpy3DWithAttributesAsync"))
        CALL(cuMemcpy3DWithAttributesAsync, &copy, 0, NULL);
    else
        CALL(cuFabricCpyBatchAsync, 1, &copy, 0, NULL);
    upload_and_check();
    upload_behind_kernel();
}

static void wait_in_context(const char *name)
{
    CUstream other = cuda_stream_create(CU_STREAM_NON_BLOCKING);
    CUevent filled = NULL;
    CUDA_CHECK(cu.EventCreate(&filled, CU_EVENT_DISABLE_TIMING));
    CUDA_CHECK(kernel_spin(&kernels, other, HOLD));
    CUDA_CHECK(cu.LaunchHostFunc(other, fill_source, NULL));
    CUDA_CHECK(cu.EventRecord(filled, other));
    if (is(name, "cuCtxWaitEvent"))
        CALL(cuCtxWaitEvent, NULL, filled);
    else
        CALL(cuGreenCtxWaitEvent, NULL, filled);
    upload_and_check();
}

static void capture(const char *name)
{
    CUstream stream = cuda_stream_create(CU_STREAM_NON_BLOCKING);
    CUgraph graph = NULL;
    CUDA_CHECK(kernel_spin(&kernels, stream, HOLD));
    if (is(name, "cuStreamBeginCaptureToCig")) {
        CALL(cuStreamBeginCaptureToCig, stream, NULL);
        launch_while_capturing(stream);
        CALL(cuStreamEndCaptureToCig, stream);
    } else {
        CALL(cuStreamBeginRecaptureToGraph, stream, 0, NULL, NULL, NULL);
        launch_while_capturing(stream);
        CUDA_CHECK(cu.StreamEndCapture(stream, &graph));
    }
    upload_behind_kernel();
}

static CUdeviceptr map(CUmemGenericAllocationHandle handle, size_t bytes, unsigned flags)
{
    CUdeviceptr address = 0;
    CUDA_CHECK(cu.MemAddressReserve(&address, bytes, 0, 0, 0));
    CUDA_CHECK(cu.MemMap(address, bytes, 0, handle, 0));
    CUDA_CHECK(cu.MemSetAccess(address, bytes, &(struct vmm_access){device, flags}, 1));
    return address;
}

static CUdeviceptr create(CUmemLocation location, size_t bytes, unsigned flags)
{
    CUmemGenericAllocationHandle handle = 0;
    CUmemAllocationProp properties = {CU_MEM_ALLOCATION_TYPE_PINNED, 0, location};
    CALL(cuMemCreate, &handle, bytes, &properties, 0);
    return map(handle, bytes, flags);
}

static CUmemoryPool host_pool(const char *name)
{
    CUmemoryPool pool = NULL;
    CUmemPoolProps properties = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED, .location = host};
    if (is(name, "cuMemPoolCreate"))
        CALL(cuMemPoolCreate, &pool, &properties);
    else if (is(name, "cuMemGetDefaultMemPool"))
        CALL(cuMemGetDefaultMemPool, &pool, &host, CU_MEM_ALLOCATION_TYPE_PINNED);
    else if (is(name, "cuMemGetMemPool"))
        CALL(cuMemGetMemPool, &pool, &device, CU_MEM_ALLOCATION_TYPE_MANAGED);
    else
        CALL(cuMemPoolImportFromShareableHandle, &pool, NULL, 0, 0);
    return pool;
}

static CUdeviceptr flag_memory(const char *name)
{
    CUdeviceptr address = 0;
    CUmemGenericAllocationHandle handle = 0;
    size_t bytes = sizeof(struct kernel_flag);
    if (is(name, "cuMemCreate"))
        return create(host, VMM_BYTES, CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
    if (is(name, "cuMemImportFromShareableHandle")) {
        CALL(cuMemImportFromShareableHandle, &handle, NULL, 0);
        return map(handle, VMM_BYTES, CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
    }
    if (is(name, "cuMemHostRegister")) {
        static struct kernel_flag flag;
        CUDA_CHECK(cuMemHostRegister(&flag, bytes, 0));
        return cuda_address(&flag);
    }
    if (is(name, "cuLibraryGetManaged"))
        CALL(cuLibraryGetManaged, &address, &bytes, NULL, "flag");
    else
        CUDA_CHECK(cu.MemAllocFromPoolAsync(&address, bytes, host_pool(name), NULL));
    return address;
}

static void *fill_and_raise(void *flag)
{
    usleep(HOLD / MICROSECONDS);
    fill_source(NULL);
    ((struct kernel_flag *)flag)->raised = 1;
    return NULL;
}

static void await_flag(const char *name)
{
    struct kernel_flag *flag = cuda_pointer(flag_memory(name));
    pthread_t thread;
    CUDA_CHECK(kernel_wait_flag(&kernels, NULL, flag, 10 * SECONDS));
    pthread_create(&thread, NULL, fill_and_raise, flag);
    upload_and_check();
    pthread_join(thread, NULL);
}

/* Each kind of device memory, and then a mapping that may not be written. */
static void upload_to_each_kind(void)
{
    CUmemoryPool pool = NULL;
    CUdeviceptr pooled = 0;
    CALL(cuMemGetDefaultMemPool, &pool, &device, CU_MEM_ALLOCATION_TYPE_PINNED);
    CUDA_CHECK(cu.MemAllocFromPoolAsync(&pooled, BYTES, pool, NULL));
    CUdeviceptr kinds[] = {destination, pooled,
                           create(device, BYTES, CU_MEM_ACCESS_FLAGS_PROT_READWRITE),
                           create(device, BYTES, 0)};
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++) {
        CUDA_CHECK(kernel_spin(&kernels, NULL, HOLD));
        printf("upload %d\n", cu.MemcpyHtoD(kinds[i], source, BYTES));
    }
}

/* Makes the look-ups on stdin, "name version flags" a line, as a runtime does before cuInit. */
static void replay(void)
{
    cuda_lookup_fn *lookup = (cuda_lookup_fn *)dlsym(cuda_load(), "cuGetProcAddress_v2");
    char name[128];
    int version = 0;
    unsigned flags = 0;
    void *function = NULL;
    while (scanf("%127s %d %u", name, &version, &flags) == 3)
        lookup(name, &function, version, flags, NULL);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return EXIT_FAILURE;
    const char *name = argv[1];
    route = argv[2];
    if (is(name, "replay"))
        replay();
    start();
    if (is(name, "replay"))
        upload_behind_kernel();
    else if (is(name, "each_kind"))
        upload_to_each_kind();
    else if (strstr(name, "cuStreamBegin"))
        capture(name);
    else if (strstr(name, "WaitEvent"))
        wait_in_context(name);
    else if (strstr(name, "Async") || strstr(name, "HostFunc"))
        write_late(name);
    else
        await_flag(name);
    return EXIT_SUCCESS;
}
