/* Threads copy until a count or a time is reached. Prints what the process holds after a quarter
 * of that and at the end, as two lines of JSON. */
#include <inttypes.h>
#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/clock.h"
#include "world.h"

#define USAGE "THREADS COPIES SECONDS (0: no such limit)"
#define MAX_THREADS 64
#define STEPS_PER_ACTOR 500
/* On the fake driver large buffers would take most of the time. */
#define LARGE_ODDS_ON_FAKE 100

static uint64_t copy_limit, deadline_ns;
static atomic_uint_least64_t copies, next_seed;

struct player {
    const struct site *site;
    pthread_t thread;
    long id;
};

static bool goes_on(void)
{
    return (!copy_limit || copies < copy_limit) && (!deadline_ns || clock_now_ns() < deadline_ns);
}

static void *play(void *argument)
{
    struct player *player = argument;
    player->id = syscall(SYS_gettid);
    while (goes_on()) {
        uint64_t seed = next_seed++;
        struct actor *actor = world_new_actor(seed);
        actor->large = !world.on_fake || seed % LARGE_ODDS_ON_FAKE == 0;
        actor_open_lanes(actor, &player->site, 1);
        actor_create_buffers(actor);
        for (int step = 0; step < STEPS_PER_ACTOR && goes_on(); step++) {
            step_random(actor);
            copies += actor->copies;
            actor->copies = 0;
        }
        actor_finish(actor);
        free(actor);
    }
    return NULL;
}

static void print_holdings(void)
{
    size_t available, total;
    CUDA_CHECK(cu.CtxSynchronize());
    CUDA_CHECK(cu.MemGetInfo(&available, &total));
    malloc_trim(0);
    struct fakecuda_usage usage = world_usage();
    printf("{\"copies\": %" PRIu64 ", \"resident_bytes\": %ld, \"device_bytes\": %zu, "
           "\"threads\": %ld, \"descriptors\": %ld, \"streams\": %zu, \"events\": %zu, "
           "\"pinned_bytes\": %zu}\n",
           (uint64_t)copies, process_status("VmRSS:") * 1024, total - available,
           process_status("Threads:"), process_descriptors(), usage.streams, usage.events,
           usage.pinned_bytes);
}

/* pthread_join returns while the kernel still counts the thread. */
static void await_end(const struct player *player)
{
    pthread_join(player->thread, NULL);
    while (syscall(SYS_tgkill, getpid(), player->id, 0) == 0)
        usleep(100);
}

static void run_phase(uint64_t thread_count, uint64_t limit, uint64_t ns)
{
    struct player players[MAX_THREADS];
    copy_limit = limit;
    deadline_ns = ns ? clock_now_ns() + ns : 0;
    for (size_t i = 0; i < thread_count; i++) {
        players[i].site = world_site(SITE_PRIMARY);
        if (pthread_create(&players[i].thread, NULL, play, &players[i]))
            fail("cannot start a thread");
    }
    for (size_t i = 0; i < thread_count; i++)
        await_end(&players[i]);
    print_holdings();
}

int main(int count, char **arguments)
{
    uint64_t threads = number_argument(count, arguments, 1, USAGE);
    uint64_t limit = number_argument(count, arguments, 2, USAGE);
    uint64_t ns = number_argument(count, arguments, 3, USAGE) * NS_PER_S;
    if (threads > MAX_THREADS || (limit < 4 && !ns))
        fail("at most %d threads, and one of the limits, please", MAX_THREADS);
    /* Left to adapt, malloc keeps megabytes of freed test buffers, with or without the library. */
    mallopt(M_MMAP_THRESHOLD, 128 * 1024);
    world_start();
    run_phase(threads, limit / 4, ns / 4);
    run_phase(threads, limit, ns - ns / 4);
    return EXIT_SUCCESS;
}
