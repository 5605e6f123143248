#include "crowd.h"

#include <err.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../../../tests/support/pattern.h"
#include "settings.h"

#define SPLIT_PIECE (2 * MIB)
#define SPLIT_THREADS 16

static cpu_set_t initial_cpus;
static pthread_barrier_t *barrier;
static unsigned member;

void *crowd_share(size_t bytes)
{
    void *shared = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        err(1, "mmap");
    return shared;
}

static unsigned usable_cpus(void)
{
    cpu_set_t cpus;
    if (sched_getaffinity(0, sizeof cpus, &cpus) != 0)
        err(1, "sched_getaffinity");
    return (unsigned)CPU_COUNT(&cpus);
}

static void confine(unsigned cores)
{
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    for (int cpu = 0; cpu < CPU_SETSIZE && (unsigned)CPU_COUNT(&cpus) < cores; cpu++)
        if (CPU_ISSET(cpu, &initial_cpus))
            CPU_SET(cpu, &cpus);
    if ((unsigned)CPU_COUNT(&cpus) < cores)
        errx(2, "--cores %u: only %d are available", cores, CPU_COUNT(&cpus));
    if (sched_setaffinity(0, sizeof cpus, &cpus) != 0)
        err(1, "sched_setaffinity");
}

/* True in the child, which cannot outlive the supervisor. */
static bool fork_dependent(void)
{
    pid_t parent = getpid();
    pid_t child = fork();
    if (child < 0)
        err(1, "fork");
    if (child == 0 && (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent))
        _exit(1);
    return child == 0;
}

static _Noreturn void supervise(void)
{
    for (unsigned left = settings.processes; left > 0; left--) {
        int status;
        if (wait(&status) < 0)
            err(1, "wait");
        if (WIFSIGNALED(status))
            errx(1, "a process ended with signal %d", WTERMSIG(status));
        if (WEXITSTATUS(status) != 0)
            exit(WEXITSTATUS(status));
    }
    exit(0);
}

void crowd_start(void)
{
    if (sched_getaffinity(0, sizeof initial_cpus, &initial_cpus) != 0)
        err(1, "sched_getaffinity");
    if (settings.cores)
        confine(settings.cores);

    pthread_barrierattr_t attributes;
    pthread_barrierattr_init(&attributes);
    pthread_barrierattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    barrier = crowd_share(sizeof *barrier);
    pthread_barrier_init(barrier, &attributes, settings.processes);
    pthread_barrierattr_destroy(&attributes);
    if (!settings.busy && settings.processes == 1)
        return;

    for (unsigned spinners = settings.busy ? usable_cpus() : 0; spinners > 0; spinners--)
        if (fork_dependent())
            for (;;) {
            }
    for (member = 0; member < settings.processes; member++)
        if (fork_dependent())
            return;
    supervise();
}

void crowd_meet(void)
{
    pthread_barrier_wait(barrier);
}

bool crowd_leads(void)
{
    return member == 0;
}

struct split {
    crowd_work *work;
    const void *argument;
    size_t bytes;
    atomic_size_t next;
    atomic_bool failed;
};

static void *take_pieces(void *argument)
{
    struct split *split = argument;
    for (size_t offset; (offset = atomic_fetch_add(&split->next, SPLIT_PIECE)) < split->bytes;) {
        size_t left = split->bytes - offset;
        if (!split->work(split->argument, offset, left < SPLIT_PIECE ? left : SPLIT_PIECE))
            split->failed = true;
    }
    return NULL;
}

bool crowd_split(crowd_work *work, const void *argument, size_t bytes)
{
    struct split split = {.work = work, .argument = argument, .bytes = bytes};
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setaffinity_np(&attributes, sizeof initial_cpus, &initial_cpus);

    pthread_t helpers[SPLIT_THREADS];
    int started = 0;
    while (started < SPLIT_THREADS && started + 1 < CPU_COUNT(&initial_cpus) &&
           (size_t)(started + 1) * SPLIT_PIECE < bytes &&
           pthread_create(&helpers[started], &attributes, take_pieces, &split) == 0)
        started++;
    take_pieces(&split);
    while (started > 0)
        pthread_join(helpers[--started], NULL);
    pthread_attr_destroy(&attributes);
    return !split.failed;
}
