#include "common/thread.h"

#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/clock.h"

/* glibc 2.28 defines neither of these. The syscall number is the same on every architecture. */
#define SYSCALL_CLOSE_RANGE 436
#define CLOSE_RANGE_FLAG_UNSHARE 2

bool thread_start(const char *name, void *(*run)(void *), void *argument)
{
    /* A fault whose signal is blocked kills the process without running the program's handler. */
    static const int synchronous[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS};
    sigset_t blocked;
    sigset_t previous;
    sigfillset(&blocked);
    for (size_t i = 0; i < sizeof synchronous / sizeof *synchronous; i++)
        sigdelset(&blocked, synchronous[i]);

    pthread_t thread;
    pthread_sigmask(SIG_SETMASK, &blocked, &previous);
    bool started = pthread_create(&thread, NULL, run, argument) == 0;
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    if (started) {
        pthread_setname_np(thread, name);
        pthread_detach(thread);
    }
    return started;
}

bool thread_leave_descriptors(void)
{
#ifdef __SANITIZE_THREAD__
    return false; /* ThreadSanitizer assumes one descriptor table for all threads */
#else
    return syscall(SYSCALL_CLOSE_RANGE, 0, UINT_MAX, CLOSE_RANGE_FLAG_UNSHARE) == 0;
#endif
}

void thread_nap(void)
{
    nanosleep(&(struct timespec){.tv_nsec = 20 * NS_PER_US}, NULL);
}
