/* Programs with little stack, little address space or large thread-local variables. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "scenario.h"

static void on_small_stack(void *(*function)(void *))
{
    pthread_attr_t attributes;
    pthread_t thread;
    REQUIRE(pthread_attr_init(&attributes) == 0);
    /* 16 KiB on x86-64. */
    REQUIRE(pthread_attr_setstacksize(&attributes, (size_t)sysconf(_SC_THREAD_STACK_MIN)) == 0);
    REQUIRE(pthread_create(&thread, &attributes, function, NULL) == 0);
    pthread_join(thread, NULL);
}

static void *copy_and_exit(void *unused)
{
    CUDA_CHECK(cu.CtxSetCurrent(primary));
    copy_each_way();
    exit(results_status());
    return unused;
}

static void *initialise(void *unused)
{
    expect("cuInit", cu.Init(0), CUDA_SUCCESS);
    return unused;
}

static void small_stack_copies(void)
{
    on_small_stack(copy_and_exit);
}

static void small_stack_initialises(void)
{
    cuda_load();
    on_small_stack(initialise);
    scenario_start();
    copy_each_way();
}

static size_t address_space(void)
{
    char pages[32] = "";
    FILE *sizes = fopen("/proc/self/statm", "r");
    REQUIRE(sizes && fgets(pages, sizeof pages, sizes));
    (void)fclose(sizes);
    return strtoull(pages, NULL, 10) * (size_t)getpagesize();
}

/* Run with a `ulimit -s` of 256 MiB. */
static void address_space_limited(void)
{
    struct rlimit limit = {address_space() + 2 * GIB, RLIM_INFINITY};
    REQUIRE(setrlimit(RLIMIT_AS, &limit) == 0);
    copy_each_way();
    void *own = mmap(NULL, 3 * GIB / 2, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    expect("three quarters of what was left", own != MAP_FAILED, true);
}

static const struct scenario scenarios[] = {
    {"small_stack_copies", .run = small_stack_copies},
    {"small_stack_initialises", .run = small_stack_initialises, .starts_cuda = true},
    {"address_space_limited", .run = address_space_limited},
};
REGISTER(scenarios)
