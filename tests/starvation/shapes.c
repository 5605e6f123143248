/* Programs of unusual shape whose truth is known; the first argument names one. */
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../support/kernels.h"
#include "common/clock.h"

#define SITE __attribute__((noinline))
#define MANY_STREAMS 1500

void MPI_Barrier(void); /* from mpi.c */

static CUcontext context;
static struct kernels kernels;

static void run_kernel(CUstream stream, uint64_t milliseconds)
{
    CUDA_CHECK(kernel_spin(&kernels, stream, milliseconds * MILLISECONDS));
    CUDA_CHECK(cu.StreamSynchronize(stream));
}

static void *serve(void *unused)
{
    for (uint64_t end_ns = clock_now_ns() + 30 * NS_PER_MS; clock_now_ns() < end_ns;)
        continue;
    CUDA_CHECK(cu.CtxSetCurrent(context));
    run_kernel(NULL, 1);
    return unused;
}

static void thread_per_request(void)
{
    run_kernel(NULL, 1);
    for (int i = 0; i < 15; i++) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, serve, NULL) == 0)
            pthread_join(thread, NULL);
    }
}

static void busy(void)
{
    for (int i = 0; i < 30; i++) {
        run_kernel(NULL, 20);
        if (i == 5 && (puts("running") < 0 || fflush(stdout) != 0))
            return;
    }
}

static void many_streams(void)
{
    static CUstream streams[MANY_STREAMS];
    for (int i = 0; i < MANY_STREAMS; i++) {
        streams[i] = cuda_stream_create(CU_STREAM_NON_BLOCKING);
        CUDA_CHECK(kernel_empty(&kernels, streams[i]));
    }
    CUDA_CHECK(cu.CtxSynchronize());
    for (int i = 1; i <= 30; i++)
        run_kernel(streams[MANY_STREAMS - i], 40);
    run_kernel(streams[0], 1);
}

static void while_busy(void (*end_a_context)(void))
{
    CUDA_CHECK(kernel_spin(&kernels, NULL, 500 * MILLISECONDS));
    end_a_context();
    CUDA_CHECK(cu.CtxSetCurrent(context));
    CUDA_CHECK(cu.CtxSynchronize());
    run_kernel(NULL, 5);
}

static void release_other_device(void)
{
    CUcontext other;
    CUDA_CHECK(cu.DevicePrimaryCtxRetain(&other, 1));
    CUDA_CHECK(cu.DevicePrimaryCtxRelease(1));
}

static void reset_other_device(void)
{
    CUDA_CHECK(cu.DevicePrimaryCtxReset(1));
}

static void destroy_used_context(void)
{
    CUcontext other;
    struct kernels others;
    CUDA_CHECK(cu.CtxCreate(&other, 0, 0));
    kernels_load(&others);
    CUDA_CHECK(kernel_empty(&others, NULL));
    CUDA_CHECK(cu.CtxDestroy(other));
}

/* solver::Grid::exchange(int, double*), as a C++ compiler would name it. */
SITE static void exchange(void) __asm__("_ZN6solver4Grid8exchangeEiPd");
static void exchange(void)
{
    MPI_Barrier();
    run_kernel(NULL, 1);
}

SITE static void read_input(void)
{
    usleep(10000);
    run_kernel(NULL, 1);
}

static void mpi(void)
{
    for (int i = 0; i < 15; i++) {
        read_input();
        exchange();
    }
}

static sigjmp_buf before_memcpy;

static void jump_back(int signal)
{
    siglongjmp(before_memcpy, signal);
}

/* Its memcpy into pinned memory never returns. */
static void abandon_memcpy(size_t bytes)
{
    void *(*volatile move)(void *, const void *, size_t) = memcpy;
    void *pinned = cuda_pinned_alloc(bytes);
    void *closed = mmap(NULL, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    signal(SIGSEGV, jump_back);
    if (!sigsetjmp(before_memcpy, true))
        move(pinned, closed, bytes);
}

static void sleep_and_launch(void)
{
    usleep(500000);
    run_kernel(NULL, 1);
}

static void memcpy_left(void)
{
    run_kernel(NULL, 1);
    abandon_memcpy(8 * MIB);
    sleep_and_launch();
}

/* Here and in the next shape, the memcpy is so large that its deadline outlasts the run. */
static void memcpy_left_before_a_launch(void)
{
    abandon_memcpy(256 * MIB);
    run_kernel(NULL, 1);
    sleep_and_launch();
}

static void *abandon_memcpy_and_end(void *unused)
{
    CUDA_CHECK(cu.CtxSetCurrent(context));
    abandon_memcpy(256 * MIB);
    return unused;
}

static void memcpy_left_by_an_ended_thread(void)
{
    cuda_pinned_alloc(MIB); /* claims a slot now, so as not to reuse the helper's */
    pthread_t helper;
    if (pthread_create(&helper, NULL, abandon_memcpy_and_end, NULL) == 0)
        pthread_join(helper, NULL);
    run_kernel(NULL, 1);
    sleep_and_launch();
}

static void long_memcpys(void)
{
    void *(*volatile move)(void *, const void *, size_t) = memcpy;
    size_t bytes = 64 * MIB;
    void *pinned = cuda_pinned_alloc(bytes);
    void *source = mmap(NULL, bytes, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    run_kernel(NULL, 1);
    for (uint64_t end_ns = clock_now_ns() + 500 * NS_PER_MS; clock_now_ns() < end_ns;)
        move(pinned, source, bytes);
    run_kernel(NULL, 1);
}

int main(int count, char **arguments)
{
    static const struct {
        const char *name;
        void (*run)(void);
        bool is_meanwhile;
    } shapes[] = {
        {"thread_per_request", thread_per_request, false},
        {"busy", busy, false},
        {"many_streams", many_streams, false},
        {"mpi", mpi, false},
        {"memcpy_left", memcpy_left, false},
        {"memcpy_left_before_a_launch", memcpy_left_before_a_launch, false},
        {"memcpy_left_by_an_ended_thread", memcpy_left_by_an_ended_thread, false},
        {"long_memcpys", long_memcpys, false},
        {"release_other_device", release_other_device, true},
        {"reset_other_device", reset_other_device, true},
        {"destroy_used_context", destroy_used_context, true},
    };
    for (size_t i = 0; count == 2 && i < sizeof shapes / sizeof *shapes; i++) {
        if (strcmp(arguments[1], shapes[i].name) != 0)
            continue;
        context = cuda_start(0);
        kernels_load(&kernels);
        if (shapes[i].is_meanwhile)
            while_busy(shapes[i].run);
        else
            shapes[i].run();
        return 0;
    }
    return 2;
}
