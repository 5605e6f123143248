/* Tells a signal that was sent to the launcher alone from one that the job got as well.
 *
 * The job stays in the launcher's process group, so that terminals and shells treat it as they
 * would without us. A signal to the group (Ctrl-C, timeout) or to each process (Slurm, systemd)
 * then arrives at both, and siginfo does not say so. The witness is an idle process beside the
 * job whose pid nobody knows, so a signal that reached it has reached the job too. */
#ifndef FEEDSHIM_LAUNCH_SIGNAL_WITNESS_H
#define FEEDSHIM_LAUNCH_SIGNAL_WITNESS_H

#include <signal.h>
#include <stdbool.h>
#include <sys/types.h>

struct witness {
    pid_t pid; /* -1: there is none, and it has seen nothing */
    int socket;
};

/* `signals` must be blocked. `command` is the job's, and points into the process's own argv. */
struct witness signal_witness_start(const sigset_t *signals, char **command);

/* Whether the witness has just had this signal too. True once for each time that it got it. */
bool signal_witness_saw(const struct witness *witness, int signal);

void signal_witness_stop(struct witness *witness);

#endif
