/* Makes the launcher stop and continue with its job, since a shell waits for the launcher alone.
 * The caller has its signals blocked. */
#ifndef FEEDSHIM_LAUNCH_JOB_CONTROL_H
#define FEEDSHIM_LAUNCH_JOB_CONTROL_H

#include <sys/types.h>

/* If the child `job` is stopped, stops this process by the same signal, and returns when either of
 * the two has been continued. A SIGCONT that continued this one is left pending. */
void job_control_follow_stop(pid_t job);

/* Lets a pending signal take effect, and blocks it again. */
void job_control_deliver(int signal);

#endif
