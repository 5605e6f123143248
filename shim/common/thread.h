/* Starts feedshim's own threads so that they take none of the program's signals or descriptors.
 * Any thread; no lock. */
#ifndef FEEDSHIM_COMMON_THREAD_H
#define FEEDSHIM_COMMON_THREAD_H

#include <sched.h>
#include <signal.h>
#include <stdbool.h>

/* A preloaded library has static TLS, so access needs no call into the loader. */
#define THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))

/* All but those of faults. A fault whose signal is blocked kills the process without running the
 * program's handler. */
sigset_t thread_asynchronous_signals(void);

/* The CPUs that feedshim's threads may use: those of the caller and of the main thread. A program
 * that binds just one of the two has not limited the process. */
bool thread_process_cpus(cpu_set_t *cpus);

/* Starts a detached thread on those CPUs, which blocks every asynchronous signal and has 512 KiB of
 * stack. `name` has at most 15 bytes. */
bool thread_start(const char *name, void *(*run)(void *), void *argument);
/* The same on `cpus`, unless that is NULL. */
bool thread_start_on(const cpu_set_t *cpus, const char *name, void *(*run)(void *), void *argument);

/* Gives the calling thread an empty descriptor table of its own, so that its files can neither take
 * a number that the program expects nor be swapped for one of the program's. It has no stderr from
 * then on, and cannot call the driver. False before Linux 5.9. */
bool thread_leave_descriptors(void);
/* The same, but the new table starts with copies of the first `count` descriptors. */
bool thread_keep_descriptors_below(unsigned count);

/* Sleeps for about 20 us, between the tries of a polling loop. Not a cancellation point. */
void thread_nap(void);

#endif
