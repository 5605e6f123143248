/* unknown CASE ROUTE: driver functions that feedshim cannot know. The route is dlsym, lookup,
 * default, next, linked, pointer, or the path of plugin.so. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../fakecuda/fakecuda.h"
#include "steps.h"

typedef CUresult queue_fn(CUstream stream, CUhostFn function, void *data);
queue_fn cuFutureWorkAsync, cuLaunchHostFunc_future;
CUresult cuStreamBeginCapture_future(CUstream stream, unsigned mode);

static queue_fn *volatile stored = cuLaunchHostFunc_future;

static CUresult call_linked(CUstream stream, CUhostFn function, void *data)
{
    return cuFutureWorkAsync(stream, function, data);
}

static queue_fn *find(const char *route, const char *symbol)
{
    if (strcmp(route, "linked") == 0)
        return call_linked;
    if (strcmp(route, "pointer") == 0)
        return stored;
    if (strcmp(route, "default") == 0)
        return (queue_fn *)dlsym(RTLD_DEFAULT, symbol);
    if (strcmp(route, "next") == 0)
        return (queue_fn *)dlsym(RTLD_NEXT, symbol);
    if (route[0] == '/')
        return (queue_fn *)dlsym(dlopen(route, RTLD_LAZY), "queue");
    return (queue_fn *)reach(route, symbol, FAKECUDA_FUTURE_VERSION);
}

/* The first upload shows that holding the function costs nothing. */
static void write_late(queue_fn *queue)
{
    upload_behind_kernel();
    CUDA_CHECK(kernel_spin(&kernels, NULL, HOLD));
    for (int i = 0; i < 2; i++) /* still one warning */
        CUDA_CHECK(queue(NULL, fill_source, NULL));
    upload_and_check();
}

static bool writes_in_constructor;

__attribute__((visibility("default"))) void in_constructor(queue_fn *queue)
{
    if (writes_in_constructor)
        CUDA_CHECK(queue(NULL, fill_source, NULL));
}

/* No dlsym comes between the dlopen and the call. */
static void open_writing_plugin(const char *path)
{
    CUDA_CHECK(kernel_spin(&kernels, NULL, HOLD));
    writes_in_constructor = true;
    if (!dlopen(path, RTLD_LAZY))
        puts(dlerror());
    upload_and_check();
}

static void capture(const char *route)
{
    CUstream stream = cuda_stream_create(CU_STREAM_NON_BLOCKING);
    CUgraph graph = NULL;
    CUDA_CHECK(kernel_spin(&kernels, stream, HOLD));
    CUresult (*begin)(CUstream, unsigned) =
        reach(route, "cuStreamBeginCapture_future", FAKECUDA_FUTURE_VERSION);
    CUDA_CHECK(strcmp(route, "linked") == 0 ? cuStreamBeginCapture_future(stream, 0)
                                            : begin(stream, 0));
    launch_while_capturing(stream);
    printf("end %d\n", cu.StreamEndCapture(stream, &graph));
}

static void ask(const char *route)
{
    unsigned flags = 0;
    CUresult (*get)(CUstream, unsigned *) =
        reach(route, "cuStreamGetFuture", FAKECUDA_FUTURE_VERSION);
    printf("asked %d\n", get(NULL, &flags));
    upload_behind_kernel();
}

/* Waits for its stream alone: a wait for the context would spoil another thread's capture. */
static void *upload_in(void *context)
{
    CUDA_CHECK(cu.CtxSetCurrent(context));
    CUDA_CHECK(kernel_spin(&kernels, NULL, HOLD));
    CUDA_CHECK(cu.MemcpyHtoDAsync(destination, source, BYTES, NULL));
    CUDA_CHECK(cu.StreamSynchronize(NULL));
    return NULL;
}

/* Whatever feedshim holds when it stands down, what was free before can be allocated. */
static void allocate_all(const char *holding)
{
    CUstream stream = cuda_stream_create(CU_STREAM_NON_BLOCKING);
    CUgraph graph = NULL;
    size_t available = 0;
    size_t total = 0;
    CUcontext context = NULL;
    pthread_t thread;
    bool is_busy = strcmp(holding, "busy") == 0;
    CUDA_CHECK(cu.CtxGetCurrent(&context));
    CUDA_CHECK(cu.MemGetInfo(&available, &total));
    CUDA_CHECK(cu.MemFree(cuda_device_alloc(4 * MIB)));
    pthread_create(&thread, NULL, upload_in, context);
    if (is_busy)
        usleep(HOLD / 2 / MICROSECONDS);
    else
        pthread_join(thread, NULL);
    CUresult (*begin)(CUstream, unsigned) =
        reach("lookup", "cuStreamBeginCapture", FAKECUDA_FUTURE_VERSION);
    CUDA_CHECK(begin(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
    CUDA_CHECK(cu.StreamEndCapture(stream, &graph));
    CUdeviceptr all = 0;
    printf("allocation %d\n", cu.MemAlloc(&all, available));
    if (is_busy)
        pthread_join(thread, NULL);
}

static void *download_in(void *context)
{
    CUDA_CHECK(cu.CtxSetCurrent(context));
    CUDA_CHECK(cu.MemcpyDtoH(source, destination, BYTES));
    return NULL;
}

static void raise_flag(void *flag)
{
    ((struct kernel_flag *)flag)->raised = 1;
}

/* Another thread's copy is behind a kernel that waits for the unknown call. */
static void release_kernel(queue_fn *queue)
{
    CUstream stream = cuda_stream_create(CU_STREAM_NON_BLOCKING);
    struct kernel_flag *flag = cuda_pinned_alloc(sizeof *flag);
    CUcontext context = NULL;
    pthread_t thread;
    *flag = (struct kernel_flag){0};
    CUDA_CHECK(cu.CtxGetCurrent(&context));
    CUDA_CHECK(kernel_wait_flag(&kernels, NULL, flag, 10 * SECONDS));
    pthread_create(&thread, NULL, download_in, context);
    usleep(HOLD / MICROSECONDS);
    CUDA_CHECK(queue(stream, raise_flag, flag));
    pthread_join(thread, NULL);
    CUDA_CHECK(cu.CtxSynchronize());
    puts(flag->timed_out ? "the kernel gave up" : "released");
}

static atomic_bool has_looked_up, is_over;

static void *keep_looking_up(void *unused)
{
    while (!is_over) {
        (void)dlsym(RTLD_DEFAULT, "getpid");
        has_looked_up = true;
    }
    return unused;
}

/* Each child opens a library. Only some forks meet the other thread inside the loader. */
static void fork_beside_lookups(const char *library)
{
    pthread_t thread;
    int status = 0;
    pthread_create(&thread, NULL, keep_looking_up, NULL);
    /* A thread allocates as it starts, and a child would inherit ASan's allocator locked. */
    while (!has_looked_up)
        usleep(1000);
    for (int i = 0; i < 300 && status == 0; i++) {
        pid_t child = fork();
        if (child == 0) {
            alarm(10);
            _exit(!dlopen(library, RTLD_LAZY));
        }
        waitpid(child, &status, 0);
    }
    is_over = true;
    pthread_join(thread, NULL);
    printf("status %d\n", status);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return EXIT_FAILURE;
    start();
    if (strcmp(argv[1], "capture") == 0)
        capture(argv[2]);
    else if (strcmp(argv[1], "ask") == 0)
        ask(argv[2]);
    else if (strcmp(argv[1], "allocate") == 0)
        allocate_all(argv[2]);
    else if (strcmp(argv[1], "release") == 0)
        release_kernel(find(argv[2], "cuFutureWorkAsync"));
    else if (strcmp(argv[1], "fork") == 0)
        fork_beside_lookups(argv[2]);
    else if (strcmp(argv[1], "constructor") == 0)
        open_writing_plugin(argv[2]);
    else
        write_late(find(argv[2], argv[1]));
    return EXIT_SUCCESS;
}
