/* A dl_iterate_phdr callback holds the loader's list lock, and may wait for a thread that calls
 * CUDA: threadpoolctl's waits for the GIL. */
#include <link.h>
#include <semaphore.h>
#include <time.h>

#include "scenario.h"

static sem_t listing, released;
static bool was_released;

static int await_release(struct dl_phdr_info *object, size_t size, void *unused)
{
    (void)object, (void)size, (void)unused;
    struct timespec deadline = {.tv_sec = time(NULL) + (time_t)(PATIENCE / SECONDS)};
    sem_post(&listing);
    was_released = sem_timedwait(&released, &deadline) == 0;
    return 1;
}

static void *list_objects(void *unused)
{
    dl_iterate_phdr(await_release, NULL);
    return unused;
}

/* These calls start the library's workers and its sampler. */
static void first_calls_beside_list_of_objects(void)
{
    CUdeviceptr device = cuda_device_alloc(LARGE);
    REQUIRE(sem_init(&listing, 0, 0) == 0 && sem_init(&released, 0, 0) == 0);
    pthread_t lister = thread_start(list_objects, NULL);
    sem_wait(&listing);
    cuda_pinned_alloc(LARGE);
    expect("round trip", round_trip(stream, device, NEW), true);
    expect("launch", kernel_empty(&kernels, stream), CUDA_SUCCESS);
    sem_post(&released);
    pthread_join(lister, NULL);
    expect("released", was_released, true);
}

static const struct scenario scenarios[] = {
    {"first_calls_beside_list_of_objects", .run = first_calls_beside_list_of_objects},
};
REGISTER(scenarios)
