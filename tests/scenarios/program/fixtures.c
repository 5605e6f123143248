/* Buffers, busy streams and threads for scenarios. */
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>

#include "../../fakecuda/fakecuda.h"
#include "scenario.h"

#define DEFAULT_HOLD_MS 50

char *host_map(size_t bytes)
{
    size_t usable = (bytes + PAGE - 1) / PAGE * PAGE;
    char *region = mmap(NULL, usable + 2 * PAGE, PROT_NONE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    REQUIRE(region != MAP_FAILED);
    REQUIRE(mprotect(region + PAGE, usable, PROT_READ | PROT_WRITE) == 0);
    (void)madvise(region + PAGE, usable, MADV_HUGEPAGE); /* page faults are most of a run's time */
    return region + PAGE;
}

char *host_with(size_t bytes, uint64_t seed)
{
    char *host = host_map(bytes);
    pattern_fill(host, bytes, seed);
    return host;
}

CUdeviceptr device_with(size_t bytes, uint64_t seed)
{
    CUdeviceptr device = cuda_device_alloc(bytes);
    CUDA_CHECK(kernel_fill(&kernels, stream, device, bytes, seed));
    CUDA_CHECK(cu.StreamSynchronize(stream));
    return device;
}

size_t available_bytes(void)
{
    size_t available = 0;
    size_t total = 0;
    CUDA_CHECK(cu.MemGetInfo(&available, &total));
    return available;
}

uint64_t hold_ns(void)
{
    const char *text = getenv("SCENARIO_HOLD_MS");
    return (text ? strtoull(text, NULL, 10) : DEFAULT_HOLD_MS) * MILLISECONDS;
}

void sleep_ns(uint64_t ns)
{
    struct timespec left = {.tv_sec = (time_t)(ns / SECONDS), .tv_nsec = (long)(ns % SECONDS)};
    while (nanosleep(&left, &left) != 0)
        REQUIRE(errno == EINTR);
}

CUevent keep_busy(CUstream busy)
{
    CUevent finished = NULL;
    CUDA_CHECK(cu.EventCreate(&finished, CU_EVENT_DISABLE_TIMING));
    CUDA_CHECK(kernel_spin(&kernels, busy, hold_ns()));
    CUDA_CHECK(cu.EventRecord(finished, busy));
    return finished;
}

struct kernel_flag *gate_close(CUstream gated)
{
    struct kernel_flag *gate = cuda_pinned_alloc(sizeof *gate);
    atomic_init(&gate->raised, 0);
    atomic_init(&gate->timed_out, 0);
    CUDA_CHECK(kernel_wait_flag(&kernels, gated, gate, PATIENCE));
    return gate;
}

void gate_open(struct kernel_flag *gate)
{
    expect("waited for a kernel that waits for the host", atomic_load(&gate->timed_out), 0);
    atomic_store(&gate->raised, 1);
}

CUresult copy_run(const struct cuda_api *api, struct copy copy)
{
    if (copy.download)
        return copy.synchronous
                   ? api->MemcpyDtoH(copy.host, copy.device, copy.bytes)
                   : api->MemcpyDtoHAsync(copy.host, copy.device, copy.bytes, copy.stream);
    return copy.synchronous ? api->MemcpyHtoD(copy.device, copy.host, copy.bytes)
                            : api->MemcpyHtoDAsync(copy.device, copy.host, copy.bytes, copy.stream);
}

static void *copy_in_background(void *argument)
{
    struct background_copy *background = argument;
    CUDA_CHECK(cu.CtxSetCurrent(primary));
    background->result = copy_run(&cu, background->copy);
    return NULL;
}

void copy_start(struct background_copy *background)
{
    background->thread = thread_start(copy_in_background, background);
    sleep_ns(hold_ns() / 2);
}

CUresult copy_finish(struct background_copy *background)
{
    pthread_join(background->thread, NULL);
    return background->result;
}

bool round_trip(CUstream on, CUdeviceptr device, uint64_t seed)
{
    static _Thread_local char *host;
    if (!host)
        host = host_map(LARGE);
    pattern_fill(host, LARGE, seed);
    if (cu.MemcpyHtoDAsync(device, host, LARGE, on) != CUDA_SUCCESS)
        return false;
    pattern_fill(host, LARGE, seed + 1);
    return cu.MemcpyDtoHAsync(host, device, LARGE, on) == CUDA_SUCCESS &&
           cu.StreamSynchronize(on) == CUDA_SUCCESS && pattern_matches(host, LARGE, seed);
}

void copy_each_way(void)
{
    CUdeviceptr device = cuda_device_alloc(LARGE);
    expect("round trip on an idle stream", round_trip(stream, device, OLD), true);
    keep_busy(stream);
    expect("round trip behind work", round_trip(stream, device, NEW), true);
    expect("free", cu.MemFree(device), CUDA_SUCCESS);
}

void *future_function(const char *name)
{
    cuda_lookup_fn *lookup = (cuda_lookup_fn *)dlsym(cuda_load(), "cuGetProcAddress_v2");
    void *function = NULL;
    CUDA_CHECK(lookup(name, &function, FAKECUDA_FUTURE_VERSION, CU_GET_PROC_ADDRESS_DEFAULT, NULL));
    REQUIRE(function);
    return function;
}

pthread_t thread_start(void *(*function)(void *), void *argument)
{
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, function, argument) == 0);
    return thread;
}

bool on_worker(void)
{
    char thread[16] = "";
    prctl(PR_GET_NAME, thread);
    return strcmp(thread, WORKER_NAME) == 0;
}

int child_wait(int pid)
{
    int status = 0;
    REQUIRE(pid > 0 && waitpid(pid, &status, 0) == pid);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
