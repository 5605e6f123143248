#include "common/thread.h"

#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/numbers.h"

/* glibc 2.28 defines neither of these. The syscall number is the same on every architecture. */
#define SYSCALL_CLOSE_RANGE 436
#define CLOSE_RANGE_FLAG_UNSHARE 2
/* The default is `ulimit -s`, which clusters set to hundreds of MiB. Twenty such stacks would use
 * up the address space of a program under `ulimit -v`. */
#define STACK_SIZE (512 * KIB)

static atomic_size_t stack_size; /* 0 until measured */

sigset_t thread_asynchronous_signals(void)
{
    static const int synchronous[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS};
    sigset_t signals;
    sigfillset(&signals);
    for (size_t i = 0; i < sizeof synchronous / sizeof *synchronous; i++)
        sigdelset(&signals, synchronous[i]);
    return signals;
}

bool thread_process_cpus(cpu_set_t *cpus)
{
    cpu_set_t main_cpus;
    if (sched_getaffinity(0, sizeof *cpus, cpus) != 0)
        return false;
    if (sched_getaffinity(getpid(), sizeof main_cpus, &main_cpus) == 0)
        CPU_OR(cpus, cpus, &main_cpus);
    return true;
}

static int add_thread_local_size(struct dl_phdr_info *object, size_t size, void *total)
{
    (void)size;
    for (size_t i = 0; i < object->dlpi_phnum; i++)
        if (object->dlpi_phdr[i].p_type == PT_TLS)
            *(size_t *)total += object->dlpi_phdr[i].p_memsz + object->dlpi_phdr[i].p_align;
    return 0;
}

/* glibc takes the thread-local variables of the program's first libraries out of each thread's
 * stack. They are measured at load time: later, the loader's list lock may be held by a callback
 * that waits for the caller. Another library's constructor may start a thread before that. */
__attribute__((constructor)) static void measure_stack_size(void)
{
    if (stack_size)
        return;
    size_t size = STACK_SIZE;
    dl_iterate_phdr(add_thread_local_size, &size);
    stack_size = size;
}

static bool create(pthread_t *thread, const cpu_set_t *cpus, void *(*run)(void *), void *argument)
{
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes) != 0)
        return false;
    measure_stack_size();
    pthread_attr_setstacksize(&attributes, stack_size);
    if (cpus)
        pthread_attr_setaffinity_np(&attributes, sizeof *cpus, cpus);
    bool started = pthread_create(thread, &attributes, run, argument) == 0;
    pthread_attr_destroy(&attributes);
    return started;
}

bool thread_start_on(const cpu_set_t *cpus, const char *name, void *(*run)(void *), void *argument)
{
    cpu_set_t process_cpus;
    if (!cpus && thread_process_cpus(&process_cpus))
        cpus = &process_cpus;
    sigset_t blocked = thread_asynchronous_signals();
    sigset_t previous;
    pthread_t thread;
    pthread_sigmask(SIG_SETMASK, &blocked, &previous);
    /* A sandbox may forbid choosing CPUs. */
    bool started = create(&thread, cpus, run, argument) || create(&thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    if (started) {
        pthread_setname_np(thread, name);
        pthread_detach(thread);
    }
    return started;
}

bool thread_start(const char *name, void *(*run)(void *), void *argument)
{
    return thread_start_on(NULL, name, run, argument);
}

bool thread_keep_descriptors_below(unsigned count)
{
#ifdef __SANITIZE_THREAD__
    (void)count;
    return false; /* ThreadSanitizer assumes one descriptor table for all threads */
#else
    return syscall(SYSCALL_CLOSE_RANGE, count, UINT_MAX, CLOSE_RANGE_FLAG_UNSHARE) == 0;
#endif
}

bool thread_leave_descriptors(void)
{
    return thread_keep_descriptors_below(0);
}

void thread_nap(void)
{
    syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = 20 * NS_PER_US}, NULL);
}
