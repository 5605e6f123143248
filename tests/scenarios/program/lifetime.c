/* fork, exec, exit, and descriptors that the program takes back. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "scenario.h"

#define FORKS 3
#define OWN_FILES 16

enum child {
    CHILD_EXITS,
    CHILD_EXECS,
    CHILD_COPIES,
};

static struct {
    CUdeviceptr device;
    atomic_bool stop;
    atomic_int rounds;
    atomic_int failures;
} copier;

static void *copy_until_stopped(void *unused)
{
    CUDA_CHECK(cu.CtxSetCurrent(primary));
    while (!copier.stop) {
        copier.failures += !round_trip(stream, copier.device, (uint64_t)copier.rounds);
        copier.rounds++;
    }
    return unused;
}

static pthread_t copier_start(void)
{
    copier.device = cuda_device_alloc(LARGE);
    pthread_t thread = thread_start(copy_until_stopped, NULL);
    while (copier.rounds == 0)
        sleep_ns(MILLISECONDS);
    return thread;
}

static _Noreturn void run_child(enum child child)
{
    if (child == CHILD_EXECS)
        execlp("true", "true", (char *)NULL);
    if (child == CHILD_COPIES)
        expect("child's upload", cu.MemcpyHtoD(copier.device, host_map(LARGE), LARGE),
               CUDA_ERROR_NOT_INITIALIZED);
    exit(child == CHILD_EXECS ? EXIT_FAILURE : results_status());
}

static void fork_during_copies(int child)
{
    pthread_t thread = copier_start();
    for (int i = 0; i < FORKS; i++) {
        pid_t pid = fork();
        if (pid == 0)
            run_child(child);
        expect("child's status", child_wait(pid), 0);
    }
    copier.stop = true;
    pthread_join(thread, NULL);
    expect("wrong round trips", copier.failures, 0);
}

static void fork_before_init(void)
{
    cuda_load();
    pid_t pid = fork();
    if (pid != 0)
        expect("child's status", child_wait(pid), 0);
    scenario_start();
    copy_each_way();
}

/* The driver may be gone by now, so the codes are only compared. */
static void copy_at_exit(void)
{
    heading("at exit");
    observe("round trip", round_trip(stream, copier.device, NEW));
    observe("free", cu.MemFree(copier.device));
    observe("allocate", cu.MemAlloc(&copier.device, LARGE));
}

static bool copy_in_destructor;

__attribute__((destructor)) static void destructor(void)
{
    if (copy_in_destructor)
        copy_at_exit();
}

/* One handler runs before any of the driver's and the library's, and one after them. */
static void copies_at_exit(void)
{
    REQUIRE(atexit(copy_at_exit) == 0);
    scenario_start();
    copier.device = cuda_device_alloc(LARGE);
    copy_each_way();
    REQUIRE(atexit(copy_at_exit) == 0);
    copy_in_destructor = true;
}

static void exit_during_copies(void)
{
    pthread_detach(copier_start());
    expect("wrong round trips", copier.failures, 0);
    exit(results_status());
}

static void exit_during_stuck_copy(void)
{
    static struct background_copy stuck;
    copy_each_way();
    stuck.copy =
        (struct copy){true, false, cuda_device_alloc(LARGE), host_map(LARGE), LARGE, stream};
    CUDA_CHECK(kernel_spin(&kernels, stream, 4 * hold_ns()));
    copy_start(&stuck);
    pthread_detach(stuck.thread);
    exit(results_status());
}

/* Leaves empty files own.N in the current folder, on the lowest descriptors from `first`. */
static void descriptors_reopened(int first)
{
    copy_each_way();
    for (int descriptor = first; descriptor < 4096; descriptor++)
        close(descriptor);
    for (int i = 0; i < OWN_FILES; i++) {
        char name[32];
        (void)snprintf(name, sizeof name, "own.%d", i);
        REQUIRE(open(name, O_RDWR | O_CREAT | O_TRUNC, 0600) >= 0);
    }
    /* A real driver has just lost its own descriptors. */
    if (cuda_is_fake())
        REQUIRE(round_trip(stream, cuda_device_alloc(LARGE), NEW));
}

static const struct scenario scenarios[] = {
    {"forked_child_exits", .run_with = fork_during_copies, .variant = CHILD_EXITS},
    {"forked_child_execs", .run_with = fork_during_copies, .variant = CHILD_EXECS},
    {"forked_child_copies", .run_with = fork_during_copies, .variant = CHILD_COPIES},
    {"fork_before_init", .run = fork_before_init, .starts_cuda = true},
    {"copies_at_exit", .run = copies_at_exit, .starts_cuda = true},
    {"exit_during_copies", .run = exit_during_copies},
    {"exit_during_stuck_copy", .run = exit_during_stuck_copy},
    {"all_descriptors_reopened", .run_with = descriptors_reopened, .variant = 0},
    {"higher_descriptors_reopened", .run_with = descriptors_reopened, .variant = 3},
};
REGISTER(scenarios)
