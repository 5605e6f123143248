/* memcpy to and from the program's pinned memory, in awkward places. */
#include <errno.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

#include "scenario.h"

#define THREADS 5 /* more than the library has lanes for */
#define ALARMS 8

/* The compiler cannot leave out a call through this. */
static void *(*volatile move)(void *, const void *, size_t) = memcpy;

struct buffers {
    char *source, *pinned, *back;
};

static struct buffers buffers_make(void)
{
    return (struct buffers){host_map(LARGE), cuda_pinned_alloc(LARGE), host_map(LARGE)};
}

static bool passes_through(const struct buffers *buffers, uint64_t seed)
{
    pattern_fill(buffers->source, LARGE, seed);
    move(buffers->pinned, buffers->source, LARGE);
    move(buffers->back, buffers->pinned, LARGE);
    return pattern_matches(buffers->back, LARGE, seed);
}

static void memcpy_each_way(void)
{
    struct buffers buffers = buffers_make();
    errno = EDOM;
    bool is_right = passes_through(&buffers, NEW);
    expect("errno", errno, EDOM);
    expect("right", is_right, true);
    move(buffers.back, buffers.source, LARGE); /* neither is pinned */
    CUDA_CHECK(cu.MemFreeHost(buffers.pinned));
}

static void *copy_rounds(void *wrong)
{
    CUDA_CHECK(cu.CtxSetCurrent(primary));
    struct buffers buffers = buffers_make();
    for (uint64_t round = 0; round < 3; round++)
        *(int *)wrong += !passes_through(&buffers, (uintptr_t)wrong + round);
    return NULL;
}

static void memcpy_from_threads(void)
{
    pthread_t threads[THREADS];
    int wrong[THREADS] = {0};
    for (size_t i = 0; i < THREADS; i++)
        threads[i] = thread_start(copy_rounds, &wrong[i]);
    copy_each_way();
    for (size_t i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
        expect("wrong", wrong[i], 0);
    }
}

static void memcpy_after_fork(void)
{
    struct buffers buffers = {host_map(LARGE), host_map(LARGE), host_map(LARGE)};
    CUDA_CHECK(cu.MemHostRegister(buffers.pinned, LARGE, 0));
    expect("parent", passes_through(&buffers, OLD), true);
    pid_t pid = fork();
    if (pid == 0)
        _exit(!passes_through(&buffers, NEW));
    expect("child's status", child_wait(pid), 0);
}

static void memcpy_from_lazy_memory(void)
{
    char *pinned = cuda_pinned_alloc(LARGE);
    move(pinned, host_lazily_filled(LARGE, NEW, false), LARGE);
    expect_host("destination", pinned, LARGE, NEW);
    expect_no_faults_on_workers();
    struct buffers buffers = buffers_make();
    expect("with the handler still installed", passes_through(&buffers, NEW), true);
}

static struct {
    struct buffers buffers;
    sigjmp_buf out;
    volatile sig_atomic_t count, wrong;
} alarms;

static void set_alarm(void (*handler)(int))
{
    struct itimerval soon = {.it_value.tv_usec = 300 + 100L * alarms.count};
    REQUIRE(signal(SIGALRM, handler) != SIG_ERR && setitimer(ITIMER_REAL, &soon, NULL) == 0);
}

static void copy_in_handler(int signal)
{
    alarms.wrong += !passes_through(&alarms.buffers, (uint64_t)signal + (uint64_t)alarms.count);
    alarms.count++;
}

/* The handler interrupts a memcpy, or a staged copy. */
static void memcpy_in_signal_handler(void)
{
    struct buffers own = buffers_make();
    CUdeviceptr device = cuda_device_alloc(LARGE);
    alarms.buffers = buffers_make();
    pattern_fill(own.source, LARGE, NEW);
    for (int i = 0; i < ALARMS; i++) {
        set_alarm(copy_in_handler);
        while (alarms.count == i) {
            if (i % 2)
                CUDA_CHECK(cu.MemcpyHtoD(device, own.source, LARGE));
            else
                move(own.pinned, own.source, LARGE);
        }
    }
    expect("wrong in the handler", alarms.wrong, 0);
    expect_host("interrupted", own.pinned, LARGE, NEW);
}

static void jump_out(int signal)
{
    siglongjmp(alarms.out, signal);
}

/* Once the handler has left the call, nothing may go on writing. */
static void memcpy_left_by_longjmp(void)
{
    alarms.buffers = buffers_make();
    pattern_fill(alarms.buffers.source, LARGE, NEW);
    while (alarms.count < ALARMS) {
        if (!sigsetjmp(alarms.out, true))
            for (set_alarm(jump_out);;)
                move(alarms.buffers.pinned, alarms.buffers.source, LARGE);
        pattern_fill(alarms.buffers.pinned, LARGE, OLD);
        alarms.wrong += !pattern_matches(alarms.buffers.pinned, LARGE, OLD);
        alarms.count++;
    }
    expect("written afterwards", alarms.wrong, 0);
    copy_each_way();
}

static const struct scenario scenarios[] = {
    {"memcpy_each_way", .run = memcpy_each_way},
    {"memcpy_from_threads", .run = memcpy_from_threads},
    {"memcpy_after_fork", .run = memcpy_after_fork},
    {"memcpy_from_lazy_memory", .run = memcpy_from_lazy_memory},
    {"memcpy_in_signal_handler", .run = memcpy_in_signal_handler},
    {"memcpy_left_by_longjmp", .run = memcpy_left_by_longjmp},
};
REGISTER(scenarios)
