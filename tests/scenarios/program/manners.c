/* The library must not disturb the program: its workers, and errno. */
#include <errno.h>
#include <glob.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "scenario.h"

/* Summed, or for the mask intersected, over the worker threads. */
struct workers {
    long long count;
    long long awake;
    long long switches;
    unsigned long long blocked;
    cpu_set_t cpus; /* that any may use */
};

static void add_cpus(struct workers *workers, pid_t thread)
{
    cpu_set_t cpus;
    REQUIRE(sched_getaffinity(thread, sizeof cpus, &cpus) == 0);
    CPU_OR(&workers->cpus, &workers->cpus, &cpus);
}

static void add_worker(struct workers *workers, FILE *status)
{
    char line[256];
    if (!fgets(line, sizeof line, status) || !strstr(line, WORKER_NAME))
        return;
    workers->count++;
    while (fgets(line, sizeof line, status)) {
        const char *value = strchr(line, '\t');
        if (!value)
            continue;
        if (strstr(line, "State:"))
            workers->awake += value[1] != 'S';
        else if (strstr(line, "ctxt_switches:"))
            workers->switches += strtoll(value, NULL, 10);
        else if (strstr(line, "SigBlk:"))
            workers->blocked &= strtoull(value, NULL, 16);
        else if (strncmp(line, "Pid:", 4) == 0)
            add_cpus(workers, (pid_t)strtol(value, NULL, 10));
    }
}

static struct workers workers_read(void)
{
    struct workers workers = {.blocked = ~0ULL};
    glob_t tasks;
    REQUIRE(glob("/proc/self/task/*/status", 0, NULL, &tasks) == 0);
    for (size_t i = 0; i < tasks.gl_pathc; i++) {
        FILE *status = fopen(tasks.gl_pathv[i], "r");
        if (!status)
            continue;
        add_worker(&workers, status);
        (void)fclose(status);
    }
    globfree(&tasks);
    return workers;
}

/* Whether the workers come to lie asleep, never once woken, for a tenth of a second. */
static bool workers_fall_asleep(void)
{
    const uint64_t quiet = 100 * MILLISECONDS;
    for (uint64_t waited = 0; waited < PATIENCE / 2; waited += quiet) {
        struct workers before = workers_read();
        sleep_ns(quiet);
        struct workers after = workers_read();
        if (!before.awake && !after.awake && before.switches == after.switches)
            return true;
    }
    return false;
}

static void workers_sleep(void)
{
    copy_each_way();
    observe("workers", workers_read().count);
    expect("asleep when idle", workers_fall_asleep(), true);
    struct background_copy download = {
        .copy = {true, false, device_with(LARGE, NEW), host_map(LARGE), LARGE, stream}};
    struct kernel_flag *gate = gate_close(stream);
    copy_start(&download);
    expect("asleep while a download waits", workers_fall_asleep(), true);
    gate_open(gate);
    expect("download", copy_finish(&download), CUDA_SUCCESS);
}

static void workers_block_signals(void)
{
    static const int signals[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGUSR1, SIGUSR2,
                                  SIGALRM, SIGTERM, SIGCHLD, SIGPROF, SIGWINCH};
    sigset_t own;
    copy_each_way();
    struct workers workers = workers_read();
    observe("workers", workers.count);
    REQUIRE(pthread_sigmask(SIG_SETMASK, NULL, &own) == 0);
    for (size_t i = 0; i < COUNT(signals); i++) {
        heading("signal %d", signals[i]);
        expect("blocked by workers", (long long)(workers.blocked >> (signals[i] - 1) & 1), true);
        expect("blocked by the caller", sigismember(&own, signals[i]), false);
    }
}

static cpu_set_t bind_to_one_cpu(void)
{
    cpu_set_t own;
    CPU_ZERO(&own);
    CPU_SET(sched_getcpu(), &own);
    REQUIRE(sched_setaffinity(0, sizeof own, &own) == 0);
    return own;
}

static void *bind_then_copy(void *unused)
{
    CUDA_CHECK(cu.CtxSetCurrent(primary));
    cpu_set_t own = bind_to_one_cpu();
    copy_each_way();
    expect("asleep", workers_fall_asleep(), true);
    struct workers workers = workers_read();
    CPU_AND(&own, &own, &workers.cpus);
    expect("on other CPUs", CPU_COUNT(&workers.cpus) > CPU_COUNT(&own), true);
    return unused;
}

static void first_copy_from_bound_thread(void)
{
    pthread_join(thread_start(bind_then_copy, NULL), NULL);
}

static void first_copy_from_bound_process(void)
{
    cpu_set_t all;
    REQUIRE(sched_getaffinity(0, sizeof all, &all) == 0);
    bind_to_one_cpu();
    copy_each_way();
    expect("workers while bound", workers_read().count, 0);
    REQUIRE(sched_setaffinity(0, sizeof all, &all) == 0);
    copy_each_way();
    expect("workers afterwards", workers_read().count > 0, true);
}

static void *copy_from_one_cpu(void *unused)
{
    cpu_set_t all, others, afterwards;
    CUDA_CHECK(cu.CtxSetCurrent(primary));
    REQUIRE(sched_getaffinity(0, sizeof all, &all) == 0);
    copy_each_way();
    cpu_set_t own = bind_to_one_cpu();
    CPU_XOR(&others, &all, &own);
    expect("asleep", workers_fall_asleep(), true);
    copy_each_way();
    expect("asleep again", workers_fall_asleep(), true);
    struct workers workers = workers_read();
    observe("workers", workers.count);
    expect("on the other CPUs, if any",
           CPU_EQUAL(&workers.cpus, CPU_COUNT(&others) ? &others : &all), true);
    REQUIRE(sched_getaffinity(0, sizeof afterwards, &afterwards) == 0);
    expect("the caller's own CPUs kept", CPU_EQUAL(&afterwards, &own), true);
    return unused;
}

/* Not on the main thread: a worker whose CPUs match that one's takes them for the process's limit.
 */
static void workers_avoid_the_caller(void)
{
    pthread_join(thread_start(copy_from_one_cpu, NULL), NULL);
}

/* For a driver whose own path is much the faster. The last three copies have other reasons. */
static void copies_that_gain_nothing(void)
{
    CUdeviceptr device = cuda_device_alloc(MIB);
    char *host = host_map(MIB);
    char *pinned = cuda_pinned_alloc(MIB);
    int wrong = 0;
    for (uint64_t seed = 0; seed < 50; seed++) {
        pattern_fill(host, MIB, seed);
        /* Only synchronous uploads of this size show how slow the link is. */
        CUDA_CHECK(seed < 10 ? cu.MemcpyHtoD(device, host, MIB)
                             : cu.MemcpyHtoDAsync(device, host, MIB, stream));
        memset(host, 0, MIB);
        CUDA_CHECK(cu.MemcpyDtoHAsync(host, device, MIB, stream));
        CUDA_CHECK(cu.CtxSynchronize());
        wrong += !pattern_matches(host, MIB, seed);
    }
    expect("wrong", wrong, 0);
    expect("to pinned memory", cu.MemcpyDtoH(pinned, device, MIB), CUDA_SUCCESS);
    struct kernel_flag *gate = gate_close(stream);
    expect("behind work", cu.MemcpyHtoDAsync(device, host, MIB, stream), CUDA_SUCCESS);
    gate_open(gate);
    CUDA_CHECK(cu.StreamSynchronize(stream));
    CUDA_CHECK(cu.MemAllocManaged(&device, MIB, CU_MEM_ATTACH_GLOBAL));
    expect("from managed memory", cu.MemcpyDtoH(host, device, MIB), CUDA_SUCCESS);
}

/* For the same driver. Only the fresh downloads are of more than 1 MiB. */
static void fresh_after_warm_downloads(void)
{
    CUdeviceptr device = device_with(2 * MIB, NEW);
    char *warm = host_with(MIB, OLD);
    for (int i = 0; i < 12; i++)
        CUDA_CHECK(cu.MemcpyDtoH(warm, device, MIB));
    for (int i = 0; i < 3; i++) {
        char *fresh = host_map(2 * MIB);
        CUDA_CHECK(cu.MemcpyDtoH(fresh, device, 2 * MIB));
        expect_host("fresh", fresh, 2 * MIB, NEW);
    }
}

#define EXPECT_ERRNO_KEPT(call) (errno = EDOM, CUDA_CHECK(call), expect(#call, errno, EDOM))

/* A real driver changes errno itself. */
static void errno_kept(void)
{
    char *host = host_with(LARGE, NEW);
    CUdeviceptr device = 0;
    size_t bytes = 0;
    cuda_load();
    EXPECT_ERRNO_KEPT(cu.Init(0));
    scenario_start();
    EXPECT_ERRNO_KEPT(cu.MemAlloc(&device, LARGE));
    EXPECT_ERRNO_KEPT(cu.MemcpyHtoD(device, host, LARGE));
    EXPECT_ERRNO_KEPT(kernel_spin(&kernels, stream, hold_ns()));
    EXPECT_ERRNO_KEPT(cu.MemcpyHtoDAsync(device, host, LARGE, stream));
    EXPECT_ERRNO_KEPT(cu.MemcpyDtoHAsync(host, device, LARGE, stream));
    EXPECT_ERRNO_KEPT(cu.StreamSynchronize(stream));
    EXPECT_ERRNO_KEPT(cu.MemGetInfo(&bytes, &bytes));
    EXPECT_ERRNO_KEPT(cu.MemFree(device));
    EXPECT_ERRNO_KEPT(cu.StreamDestroy(stream));
    EXPECT_ERRNO_KEPT(cu.DevicePrimaryCtxReset(0));
}

static const struct scenario scenarios[] = {
    {"workers_sleep", .run = workers_sleep},
    {"workers_block_signals", .run = workers_block_signals},
    {"workers_avoid_the_caller", .run = workers_avoid_the_caller},
    {"first_copy_from_bound_thread", .run = first_copy_from_bound_thread},
    {"first_copy_from_bound_process", .run = first_copy_from_bound_process},
    {"copies_that_gain_nothing", .run = copies_that_gain_nothing},
    {"fresh_after_warm_downloads", .run = fresh_after_warm_downloads},
    {"errno_kept", .run = errno_kept, .starts_cuda = true},
};
REGISTER(scenarios)
