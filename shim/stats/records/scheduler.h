/* What the kernel says in /proc about the program's threads. For the sampler alone, outside the
 * pause gate. The thread feedshim-clerk does the reading, one request at a time and in a descriptor
 * table of its own, so that the open file cannot take a number that the program expects. The
 * sampler cannot leave the program's table: the driver's descriptors are there. No lock. */
#ifndef FEEDSHIM_STATS_RECORDS_SCHEDULER_H
#define FEEDSHIM_STATS_RECORDS_SCHEDULER_H

#include <stdint.h>
#include <sys/types.h>

/* A thread that sleeps in a system call; all 0 for one that does not, or if that is unknown. */
struct sleeper {
    uintptr_t futex; /* if the call is a wait on one */
    uintptr_t stack; /* its stack pointer */
};

void scheduler_start(void);

/* Runs `job`, which may open files, on the clerk and waits for it. Without a clerk, does nothing.
 */
void scheduler_run(void (*job)(void *argument), void *argument);

/* The state's letter, as ps shows it; 0: unknown. */
char scheduler_state(pid_t tid);
struct sleeper scheduler_sleeper(pid_t tid);
/* One of the program's newest threads that is running and was started after `tid`; or 0. */
pid_t scheduler_running_after(pid_t tid);

#endif
