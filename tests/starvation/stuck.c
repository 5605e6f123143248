/* The driver never answers the sampler about one GPU, as when a copy there holds its lock until a
 * kernel on another GPU has run. The program must still be able to use that other GPU, and exit. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../fakecuda/fakecuda.h"
#include "../support/kernels.h"

static pthread_t main_thread;
static CUcontext stuck_context;
static CUstream stuck_stream;
static atomic_bool armed, is_stuck;

static int hold_the_sampler(const char *name, const void *caller, const void *host)
{
    (void)caller;
    (void)host;
    if (armed && !pthread_equal(pthread_self(), main_thread) &&
        strcmp(name, "cuStreamQuery") == 0) {
        CUcontext current;
        CUDA_CHECK(cu.CtxGetCurrent(&current));
        is_stuck = current == stuck_context;
        while (is_stuck)
            pause();
    }
    return 0;
}

static void destroy_stuck_stream(void)
{
    CUDA_CHECK(cu.StreamDestroy(stuck_stream));
}

static void use_second_device(const struct kernels *kernels)
{
    CUstream stream = cuda_stream_create(CU_STREAM_NON_BLOCKING);
    CUgraph graph;
    CUcontext context;
    CUDA_CHECK(cu.StreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    CUDA_CHECK(cu.StreamEndCapture(stream, &graph));
    CUDA_CHECK(cu.GraphDestroy(graph));
    CUDA_CHECK(kernel_empty(kernels, stream));
    CUDA_CHECK(cu.StreamDestroy(stream));
    CUDA_CHECK(cu.DevicePrimaryCtxRetain(&context, 1));
    CUDA_CHECK(cu.DevicePrimaryCtxRelease(1));
    CUDA_CHECK(cu.DevicePrimaryCtxReset(1));
}

int main(void)
{
    main_thread = pthread_self();
    fakecuda_set_filter_fn *set_filter;
    *(void **)&set_filter = dlsym(cuda_load(), "fakecuda_set_filter");
    if (!set_filter || atexit(destroy_stuck_stream) != 0)
        return 1;
    set_filter(hold_the_sampler);

    struct kernels kernels;
    stuck_context = cuda_start(0);
    stuck_stream = cuda_stream_create(CU_STREAM_DEFAULT);
    kernels_load(&kernels);
    CUDA_CHECK(kernel_empty(&kernels, stuck_stream));
    armed = true;
    while (!is_stuck)
        usleep(1000);

    CUcontext unused;
    CUDA_CHECK(cu.DevicePrimaryCtxRetain(&unused, 1));
    CUDA_CHECK(cu.DevicePrimaryCtxRelease(1));
    cuda_start(1);
    kernels_load(&kernels);
    use_second_device(&kernels);
    return 0;
}
