/* Runs a job as a child, and passes on signals and the exit status, so that shells and schedulers
 * can treat this process as the job itself. */
#ifndef FEEDSHIM_LAUNCH_SUPERVISE_H
#define FEEDSHIM_LAUNCH_SUPERVISE_H

#include <stdbool.h>

/* Execs the command. If that fails, prints a message and returns 126 or 127. */
int supervise_exec(char **command);

/* Passes signals on until the job ends, and returns its wait status. `started` is false if the
 * status is our own 125, 126 or 127. Leaves signals blocked, and of the caller's descriptors only
 * stderr open. */
int supervise_job(char **command, bool *started);

/* Dies of the signal that the job died of; otherwise returns the status to exit with. */
int supervise_end_like(int wait_status);

#endif
