/* loader_lock NAME PLUGIN: uses the driver from a constructor, which holds the loader's lock. It
 * hangs if the library wants that lock on a thread that the constructor waits for. */
#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../support/cuda_api.h"
#include "driver/driver.h"

#define HEAD_START_US 100000

extern cuInit_fn cuInit;
extern cuMemAlloc_v2_fn cuMemAlloc_v2;
__attribute__((visibility("default"))) void plugin_constructing(void);

static void (*in_constructor)(void);
static sem_t constructing;
static CUcontext context;
static CUresult result = CUDA_ERROR_NOT_INITIALIZED;

void plugin_constructing(void)
{
    in_constructor();
}

static pthread_t start(void *(*function)(void *), void *argument)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, function, argument) != 0)
        abort();
    return thread;
}

static void *open_plugin(void *path)
{
    if (!dlopen(path, RTLD_NOW)) {
        (void)fprintf(stderr, "%s\n", dlerror());
        exit(EXIT_FAILURE);
    }
    return NULL;
}

static void init_second(void)
{
    sem_post(&constructing);
    usleep(HEAD_START_US);
    result = cu.Init(0);
}

static void init_beside_init(char *plugin)
{
    cuda_load();
    sem_init(&constructing, 0, 0);
    in_constructor = init_second;
    pthread_t opener = start(open_plugin, plugin);
    sem_wait(&constructing);
    CUDA_CHECK(cu.Init(0));
    pthread_join(opener, NULL);
}

static void *allocate(void *unused)
{
    CUdeviceptr device = 0;
    CUDA_CHECK(cu.CtxSetCurrent(context));
    result = cuMemAlloc_v2(&device, 1);
    return unused;
}

static void join_allocating_thread(void)
{
    pthread_join(start(allocate, NULL), NULL);
}

static void first_call_from_joined_thread(char *plugin)
{
    CUDA_CHECK(cuInit(0));
    context = cuda_start(0);
    in_constructor = join_allocating_thread;
    open_plugin(plugin);
}

int main(int argc, char **argv)
{
    if (argc == 3 && strcmp(argv[1], "init_beside_init") == 0) {
        init_beside_init(argv[2]);
    } else if (argc == 3 && strcmp(argv[1], "first_call_from_joined_thread") == 0) {
        first_call_from_joined_thread(argv[2]);
    } else {
        (void)fprintf(stderr, "usage: %s init_beside_init|first_call_from_joined_thread PLUGIN\n",
                      argv[0]);
        return 2;
    }
    printf("in the constructor: %d\n", result);
    return EXIT_SUCCESS;
}
