/* The few CUDA calls of a training step, for Python programs to reach through ctypes. */
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#include "../support/kernels.h"

#define EXPORTED __attribute__((visibility("default")))
#define BUFFER_BYTES (16 * MIB)

static struct kernels kernels;
static CUdeviceptr device_buffer;
static char host_buffer[BUFFER_BYTES];

EXPORTED void steps_init(void)
{
    cuda_start(0);
}

EXPORTED void steps_load(void)
{
    kernels_load(&kernels);
    device_buffer = cuda_device_alloc(BUFFER_BYTES);
    pattern_fill(host_buffer, BUFFER_BYTES, 1);
}

EXPORTED void steps_launch(unsigned microseconds)
{
    CUDA_CHECK(kernel_spin(&kernels, NULL, microseconds * MICROSECONDS));
}

/* Queues a kernel that runs until the flag is raised. */
EXPORTED void steps_await(struct kernel_flag *flag)
{
    CUDA_CHECK(kernel_wait_flag(&kernels, NULL, flag, 10 * SECONDS));
}

EXPORTED void steps_fill(CUdeviceptr address, size_t bytes)
{
    CUDA_CHECK(kernel_fill(&kernels, NULL, address, bytes, 7));
}

/* Both copy as PyTorch does: asynchronously, and then they wait for the stream. */
EXPORTED void steps_upload(unsigned bytes)
{
    CUDA_CHECK(cu.MemcpyHtoDAsync(device_buffer, host_buffer, bytes, NULL));
    CUDA_CHECK(cu.StreamSynchronize(NULL));
}

EXPORTED void steps_download(unsigned bytes)
{
    CUDA_CHECK(cu.MemcpyDtoHAsync(host_buffer, device_buffer, bytes, NULL));
    CUDA_CHECK(cu.StreamSynchronize(NULL));
}

static void *init(void *unused)
{
    steps_init();
    return unused;
}

/* With a signal that the interpreter has yet to handle. */
EXPORTED void steps_init_elsewhere(void)
{
    pthread_t thread;
    if (raise(SIGUSR1) == 0 && pthread_create(&thread, NULL, init, NULL) == 0)
        pthread_join(thread, NULL);
}

static void *run_backward(void *hook)
{
    steps_init();
    for (int i = 0; i < 20; i++) {
        (*(void (**)(void))hook)();
        steps_launch(100);
        usleep(10000);
    }
    return NULL;
}

/* As autograd: a thread that Python did not start launches, and now and then calls into Python. */
EXPORTED void steps_backward(void (*hook)(void))
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, run_backward, &hook) == 0)
        pthread_join(thread, NULL);
}
