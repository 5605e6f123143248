/* The driver calls that the library adds. These need the fake driver, and a library that stages. */
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../../fakecuda/fakecuda.h"
#include "scenario.h"

static void set_filter(fakecuda_filter *filter)
{
    fakecuda_set_filter_fn *set =
        (fakecuda_set_filter_fn *)dlsym(cuda_load(), "fakecuda_set_filter");
    REQUIRE(set);
    set(filter);
}

static _Thread_local bool leaving; /* this thread is in exit(), or is a forked child */
static _Atomic(const void *) last_dma_buffer;
static const void *own_buffer;
static bool may_ask_context; /* the statistics do, to count a call of the program's */

static int audit_call(const char *name, const void *caller, const void *host)
{
    (void)caller;
    bool is_own_copy = host && host == own_buffer;
    bool is_allowed = is_own_copy || (may_ask_context && strcmp(name, "cuCtxGetCurrent") == 0);
    if (on_worker() || (leaving && !is_allowed)) {
        printf("%s called %s\n", name, leaving ? "at exit or in a child" : "by a worker");
        _exit(EXIT_FAILURE);
    }
    if (host)
        last_dma_buffer = host;
    return 0;
}

static void mark_leaving(void)
{
    leaving = true;
}

static void calls_audited(void)
{
    own_buffer = host_map(LARGE);
    set_filter(audit_call);
    copy_each_way();
    void *pool_page = cuda_pointer(cuda_address(last_dma_buffer) & -(CUdeviceptr)getpagesize());
    expect("pool mapped in the parent", msync(pool_page, 1, MS_ASYNC) == 0, true);
    pid_t pid = fork();
    if (pid == 0) {
        mark_leaving();
        expect("pool mapped in the child", msync(pool_page, 1, MS_ASYNC) == 0, false);
        expect("child's upload", cu.MemcpyHtoD(kernels.symbol, own_buffer, LARGE),
               CUDA_ERROR_NOT_INITIALIZED);
        exit(results_status());
    }
    expect("child's status", child_wait(pid), 0);
    REQUIRE(atexit(mark_leaving) == 0);
}

static void upload_while_leaving(void)
{
    mark_leaving();
    may_ask_context = true;
    expect("upload", cu.MemcpyHtoD(kernels.symbol, own_buffer, LARGE), CUDA_SUCCESS);
}

static void late_exit_handler_audited(void)
{
    own_buffer = host_map(LARGE);
    kernels.symbol = cuda_device_alloc(LARGE);
    copy_each_way();
    set_filter(audit_call);
    REQUIRE(atexit(upload_while_leaving) == 0);
}

static struct {
    pthread_t caller;
    char *slow_page;
    atomic_bool touched;
    atomic_bool worker_held;
    bool dma_failed;
    bool drained;
} midway;

/* Stands in for a slow page fault. */
static void hold_worker(int signal)
{
    (void)signal;
    mprotect(midway.slow_page, PAGE, PROT_READ);
    midway.worker_held = on_worker();
    midway.touched = true;
    sleep_ns(200 * MILLISECONDS);
    midway.worker_held = false;
}

/* Fails the library's first DMA, once the slow page has been reached. */
static int fail_midway(const char *name, const void *caller, const void *host)
{
    (void)caller;
    /* Not before the copy is planned, or the library would keep its workers off the slow page. */
    struct sigaction once = {.sa_handler = hold_worker, .sa_flags = SA_RESETHAND};
    if (strstr(name, "cuMemHostRegister"))
        REQUIRE(sigaction(SIGSEGV, &once, NULL) == 0);
    if (host && host == own_buffer) {
        expect("repeated after a failed DMA", midway.dma_failed, true);
        expect("a worker still reads the source", midway.worker_held, false);
        expect("earlier DMA drained", midway.drained, true);
    } else if (host && !midway.dma_failed) {
        for (uint64_t ns = 0; !midway.touched && ns < SECONDS; ns += MILLISECONDS)
            sleep_ns(MILLISECONDS);
        midway.dma_failed = true;
        return CUDA_ERROR_OUT_OF_MEMORY;
    } else if (strstr(name, "Synchronize") && pthread_equal(pthread_self(), midway.caller)) {
        midway.drained = midway.dma_failed;
    }
    return 0;
}

static void failure_midway(void)
{
    char *host = host_with(LARGE, NEW);
    CUdeviceptr device = device_with(LARGE, OLD);
    own_buffer = host;
    midway.caller = pthread_self();
    midway.slow_page = host + LARGE / 2;
    REQUIRE(mprotect(midway.slow_page, PAGE, PROT_NONE) == 0);
    set_filter(fail_midway);
    expect("upload", cu.MemcpyHtoDAsync(device, host, LARGE, stream), CUDA_SUCCESS);
    set_filter(NULL);
    expect_device("destination", device, LARGE, NEW);
}

static void (*first_dma_action)(void);

static int act_at_first_dma(const char *name, const void *caller, const void *host)
{
    (void)name;
    (void)caller;
    if (host) {
        set_filter(NULL);
        first_dma_action();
    }
    return 0;
}

static void before_first_dma(void (*action)(void))
{
    first_dma_action = action;
    set_filter(act_at_first_dma);
}

static struct kernels doomed_kernels;

static void fault_now(void)
{
    CUDA_CHECK(kernel_fault(&doomed_kernels, NULL));
    expect("fault", cu.CtxSynchronize(), CUDA_ERROR_ILLEGAL_ADDRESS);
}

enum ending {
    FAULT_MID_UPLOAD = 1, /* else after a small upload, whose DMA the library does not wait for */
    DOOMED_PINS_POOL = 2,
};

/* The GPU's contexts share one pool, which must outlive a faulted one. */
static void faulted_context_ends(int ending)
{
    CUcontext doomed = NULL;
    if (!(ending & DOOMED_PINS_POOL))
        expect("round trip", round_trip(stream, cuda_device_alloc(LARGE), OLD), true);
    CUDA_CHECK(cu.CtxCreate(&doomed, 0, 0));
    kernels_load(&doomed_kernels);
    struct copy upload = {.device = cuda_device_alloc(MIB), .host = host_map(MIB), .bytes = MIB};
    if (ending & FAULT_MID_UPLOAD) {
        before_first_dma(fault_now);
        expect("upload", copy_run(&cu, upload), CUDA_ERROR_ILLEGAL_ADDRESS);
    } else {
        expect("upload", copy_run(&cu, upload), CUDA_SUCCESS);
        fault_now();
    }
    expect("destroy", cu.CtxDestroy(doomed), CUDA_SUCCESS);
    copy_each_way();
}

static void *ask_for_free_memory(void *unused)
{
    CUDA_CHECK(cu.CtxSetCurrent(primary));
    available_bytes();
    return unused;
}

static int ask_at_reset(const char *name, const void *caller, const void *host)
{
    (void)caller;
    (void)host;
    if (strstr(name, "PrimaryCtxReset"))
        pthread_join(thread_start(ask_for_free_memory, NULL), NULL);
    return 0;
}

static void memory_watched_during_reset(void)
{
    set_filter(ask_at_reset);
    for (int i = 0; i < 2; i++) {
        expect("reset", cu.DevicePrimaryCtxReset(0), CUDA_SUCCESS);
        scenario_start();
    }
    copy_each_way();
}

static _Atomic(struct kernel_flag *) late_gate;

static void *close_late_gate(void *unused)
{
    CUDA_CHECK(cu.CtxSetCurrent(primary));
    late_gate = gate_close(stream);
    return unused;
}

static void close_gate_from_another_thread(void)
{
    pthread_join(thread_start(close_late_gate, NULL), NULL);
}

/* A kernel slips in ahead of a download that already holds the pool. */
static void idle_context_ends_beside_stuck_pool(void)
{
    CUcontext idle = NULL;
    struct background_copy stuck = {
        .copy = {true, false, device_with(LARGE, NEW), host_map(LARGE), LARGE, stream}};
    CUDA_CHECK(cu.CtxCreate(&idle, 0, 0));
    available_bytes();
    CUDA_CHECK(cu.CtxPopCurrent(&idle));
    before_first_dma(close_gate_from_another_thread);
    copy_start(&stuck);
    while (!late_gate)
        sleep_ns(MILLISECONDS);
    expect("destroy", cu.CtxDestroy(idle), CUDA_SUCCESS);
    gate_open(late_gate);
    expect("download", copy_finish(&stuck), CUDA_SUCCESS);
}

static const struct scenario scenarios[] = {
    {"memory_watched_during_reset", .run = memory_watched_during_reset},
    {"idle_context_ends", .run = idle_context_ends_beside_stuck_pool},
    {"fault_after_upload", .run_with = faulted_context_ends, .variant = 0},
    {"fault_mid_upload", .run_with = faulted_context_ends, .variant = FAULT_MID_UPLOAD},
    {"fault_after_first_upload", .run_with = faulted_context_ends, .variant = DOOMED_PINS_POOL},
    {"fault_mid_first_upload", .run_with = faulted_context_ends,
     .variant = FAULT_MID_UPLOAD | DOOMED_PINS_POOL},
    {"calls_audited", .run = calls_audited},
    {"late_exit_handler_audited", .run = late_exit_handler_audited},
    {"failure_mid_copy", .run = failure_midway},
};
REGISTER(scenarios)
