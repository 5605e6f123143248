/* Runs generated programs one after another, and prints for each its seed and a digest of what it
 * saw. DIFFERENTIAL_TRACE=1 lists every call. */
#include <dlfcn.h>
#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "world.h"

#define USAGE                                                                                      \
    "FIRST_SEED COUNT LARGE_PER_THOUSAND [huge] [fault-handler] [no-pinned] [no-host-work] "       \
    "[one-context]"
#define MAX_THREADS 4
#define MAX_STEPS 48

struct part {
    struct actor *actor;
    const struct site *sites[MAX_SITES];
    size_t site_count;
};

static void *play(void *argument)
{
    const struct part *part = argument;
    struct actor *actor = part->actor;
    actor_open_lanes(actor, part->sites, part->site_count);
    actor_create_buffers(actor);
    for (uint64_t steps = 1 + pick(actor, MAX_STEPS); steps; steps--)
        step_random(actor);
    actor_finish(actor);
    return NULL;
}

static struct part cast(uint64_t *random, bool alone, bool large)
{
    struct part part = {.actor = world_new_actor(random_next(random))};
    part.actor->alone = alone;
    part.actor->large = large;
    part.site_count = one_in(part.actor, 4) && world.site_count > 1 ? 2 : 1;
    size_t first = one_in(part.actor, 3) ? pick(part.actor, world.site_count) : SITE_PRIMARY;
    for (size_t i = 0; i < part.site_count; i++)
        part.sites[i] = world_site((first + i) % world.site_count);
    return part;
}

/* The download must return the driver's code and leave its destination alone. */
static CUresult download_after_fault(const struct site *site, CUdeviceptr device, uint8_t *host,
                                     size_t bytes)
{
    MUST_LAUNCH(kernel_fill(&site->kernels, NULL, device, bytes, 2));
    MUST_LAUNCH(kernel_fault(&site->kernels, NULL));
    CUresult result = cu.MemcpyDtoH(host, device, bytes);
    if (!pattern_matches(host, bytes, 1))
        fail("a download after a kernel fault changed its destination");
    return result;
}

/* Ends a context with memory allocated and work queued. */
static void abandon_context(uint64_t *random, uint64_t *digest)
{
    size_t index = random_below(random, world.site_count);
    size_t bytes = 1 + random_below(random, 32 * KIB);
    const struct site *site = world_site(index);
    uint8_t *host = allocate(bytes);
    CUdeviceptr device;
    pattern_fill(host, bytes, 1);
    MUST(&cu, CtxSetCurrent, site->context);
    MUST(&cu, MemAlloc, &device, bytes);
    MUST_LAUNCH(kernel_empty(&site->kernels, NULL));
    MUST(&cu, MemcpyHtoD, device, host, bytes);
    MUST_LAUNCH(kernel_empty(&site->kernels, NULL));
    /* A real fault can spoil the whole process. */
    if (world.on_fake && random_below(random, 2))
        digest_add(digest, (uint64_t)download_after_fault(site, device, host, bytes));
    world_drop(index, random_below(random, 2));
    free(host);
}

static uint64_t run_program(uint64_t seed, uint64_t large_per_thousand)
{
    uint64_t random = seed, digest = 0;
    size_t count = random_below(&random, 5) ? 1 : 2 + random_below(&random, MAX_THREADS - 1);
    bool large = random_below(&random, 1000) < large_per_thousand;
    struct part parts[MAX_THREADS];
    pthread_t threads[MAX_THREADS];
    for (size_t i = 0; i < count; i++)
        parts[i] = cast(&random, count == 1, large);
    for (size_t i = 1; i < count; i++)
        if (pthread_create(&threads[i], NULL, play, &parts[i]))
            fail("cannot start a thread");
    play(&parts[0]);
    for (size_t i = 0; i < count; i++) {
        if (i)
            pthread_join(threads[i], NULL);
        digest_add(&digest, parts[i].actor->digest);
        free(parts[i].actor);
    }
    if (random_below(&random, world.on_fake ? 25 : 100) == 0)
        abandon_context(&random, &digest);
    return digest;
}

/* Its mere presence makes the library check each page first. */
static void abort_on_fault(int signal)
{
    (void)signal;
    abort();
}

static void apply_word(const char *word)
{
    if (strcmp(word, "huge") == 0)
        world.huge = true;
    else if (strcmp(word, "fault-handler") == 0)
        (void)signal(SIGSEGV, abort_on_fault);
    else if (strcmp(word, "no-pinned") == 0)
        world.restraint.no_pinned = true;
    else if (strcmp(word, "no-host-work") == 0)
        world.restraint.no_host_work = true;
    else if (strcmp(word, "one-context") == 0)
        world.restraint.one_context = true;
    else
        fail("%s is none of %s", word, USAGE);
}

int main(int count, char **arguments)
{
    uint64_t first = number_argument(count, arguments, 1, USAGE);
    uint64_t programs = number_argument(count, arguments, 2, USAGE);
    uint64_t large_per_thousand = number_argument(count, arguments, 3, USAGE);
    (void)setvbuf(stdout, NULL, _IOLBF, 0);
    for (int i = 4; i < count; i++)
        apply_word(arguments[i]);
    world_start();
    fakecuda_set_seed_fn *set_seed =
        (fakecuda_set_seed_fn *)dlsym(cuda_load(), "fakecuda_set_seed");
    for (uint64_t seed = first; seed < first + programs; seed++) {
        call_program_seed = seed;
        if (set_seed)
            set_seed(seed);
        trace("program %" PRIu64, seed);
        printf("%" PRIu64 " %016" PRIx64 "\n", seed, run_program(seed, large_per_thousand));
    }
    return EXIT_SUCCESS;
}
