/* Gathers a job's reports in a folder, and prints them as one when the job has ended.
 *
 * A process of its own does the printing, outside the job's process group, when its socket to the
 * launcher closes. So the report appears exactly once, even if SIGKILL ends launcher and job. */
#ifndef FEEDSHIM_LAUNCH_COLLECTOR_H
#define FEEDSHIM_LAUNCH_COLLECTOR_H

#include <stdbool.h>
#include <sys/types.h>

struct collector {
    pid_t pid;
    int socket;
};

/* Makes the folder and names it in the environment. With `keep_in` it is made there and stays,
 * otherwise it is temporary. On failure, says why. */
bool collector_start(struct collector *collector, const char *keep_in, bool print);

/* Returns once the report is printed; there is none for a job that never started. Waits only 2 s
 * for a full stderr, or after a signal to end: the collector then prints on its own when it can.
 * The caller has its signals blocked. */
void collector_finish(const struct collector *collector, bool job_started);

/* Calls `found` with the folder of each job that this user is running on this machine. */
void collector_find_running(void (*found)(const char *folder, void *context), void *context);

#endif
