/* Runs a job as a child, so that to everyone outside this process behaves as the job would. */
#ifndef FEEDSHIM_LAUNCH_SUPERVISE_H
#define FEEDSHIM_LAUNCH_SUPERVISE_H

#include <stdbool.h>

/* Returns, with a message and 126 or 127, only if the command could not take this process over. */
int supervise_exec(char **command);

/* Passes signals on until the job ends, and returns its wait status. `started` is false if the
 * status is our own 125, 126 or 127. Leaves signals blocked, and stdin and stdout closed. */
int supervise_job(char **command, bool *started);

/* Dies of the signal that the job died of; otherwise returns the status to exit with. */
int supervise_end_like(int wait_status);

#endif
