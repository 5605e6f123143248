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

/* Returns once the report is printed. There is none for a job that never started. */
void collector_finish(const struct collector *collector, bool job_started);

#endif
