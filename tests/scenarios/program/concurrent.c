/* Several threads copy at once. */
#include "scenario.h"

#define THREADS 4
#define ROUNDS 4

enum variant {
    OWN_STREAMS = 1,
    SYNCHRONOUS = 2,
    MIXED_SIZES = 4,
    BEHIND_WORK = 8,
};

static struct copier {
    pthread_t thread;
    struct copy copy;
    char *back;
    int wrong;
} copiers[THREADS];
static pthread_barrier_t together;

static void *copy_in_rounds(void *argument)
{
    struct copier *copier = argument;
    struct copy download = copier->copy;
    download.download = true;
    download.host = copier->back;
    CUDA_CHECK(cu.CtxSetCurrent(primary));
    for (uint64_t round = 0; round < ROUNDS; round++) {
        uint64_t seed = (uint64_t)(copier - copiers) * ROUNDS + round;
        pattern_fill(copier->copy.host, download.bytes, seed);
        pthread_barrier_wait(&together);
        CUDA_CHECK(copy_run(&cu, copier->copy));
        CUDA_CHECK(copy_run(&cu, download));
        pthread_barrier_wait(&together);
        copier->wrong += !pattern_matches(download.host, download.bytes, seed);
    }
    return NULL;
}

static void copy_at_once(int variant)
{
    copy_each_way();
    REQUIRE(pthread_barrier_init(&together, NULL, THREADS) == 0);
    for (size_t i = 0; i < THREADS; i++) {
        size_t bytes = variant & MIXED_SIZES ? (MIB << (i + i / 2)) + i : LARGE;
        copiers[i].back = host_map(bytes);
        copiers[i].copy = (struct copy){
            .synchronous = variant & SYNCHRONOUS,
            .device = cuda_device_alloc(bytes),
            .host = host_map(bytes),
            .bytes = bytes,
            .stream = variant & OWN_STREAMS ? cuda_stream_create(CU_STREAM_NON_BLOCKING) : stream};
    }
    if (variant & BEHIND_WORK)
        CUDA_CHECK(kernel_spin(&kernels, stream, 10 * hold_ns()));
    for (size_t i = 0; i < THREADS; i++)
        copiers[i].thread = thread_start(copy_in_rounds, &copiers[i]);
    for (size_t i = 0; i < THREADS; i++) {
        pthread_join(copiers[i].thread, NULL);
        expect("wrong round trips", copiers[i].wrong, 0);
    }
}

static const struct scenario scenarios[] = {
    {"at_once_on_one_stream", .run_with = copy_at_once},
    {"at_once_on_own_streams", .run_with = copy_at_once, .variant = OWN_STREAMS},
    {"at_once_synchronous", .run_with = copy_at_once, .variant = SYNCHRONOUS},
    {"at_once_in_mixed_sizes", .run_with = copy_at_once, .variant = MIXED_SIZES},
    {"at_once_behind_work", .run_with = copy_at_once, .variant = BEHIND_WORK},
};
REGISTER(scenarios)
