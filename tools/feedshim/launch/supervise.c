#include "launch/supervise.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/cli.h"
#include "launch/job_control.h"
#include "launch/signal_witness.h"

struct supervisor {
    pid_t job;
    struct witness witness;
    sigset_t signals;     /* blocked, and taken with sigwaitinfo */
    bool stop_was_passed; /* we passed on SIGTSTP, so must pass on the next SIGCONT */
};

/* What the job would have inherited without us. */
struct inheritance {
    sigset_t mask;
    struct sigaction on_child;
};

int supervise_exec(char **command)
{
    execvp(command[0], command);
    int error = errno;
    cli_message("cannot run '%s': %s", command[0], strerror(error));
    return error == ENOENT ? CLI_EXIT_NOT_FOUND : CLI_EXIT_CANNOT_RUN;
}

static struct inheritance take_signals(sigset_t *signals)
{
    struct inheritance inherited;
    sigfillset(signals);
    sigdelset(signals, SIGTTIN); /* the terminal stops the whole group with these */
    sigdelset(signals, SIGTTOU);
    sigprocmask(SIG_BLOCK, signals, &inherited.mask);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &inherited.on_child);
    return inherited;
}

/* Waits for a byte on `gate`, and sends one back if the command cannot be run. */
static _Noreturn void become_job(char **command, const struct inheritance *inherited, int gate)
{
    char byte;
    prctl(PR_SET_PDEATHSIG, SIGKILL); /* we cannot catch SIGKILL to pass it on */
    if (read(gate, &byte, 1) != 1)
        _exit(CLI_EXIT_FAILED);
    sigaction(SIGCHLD, &inherited->on_child, NULL);
    sigprocmask(SIG_SETMASK, &inherited->mask, NULL);
    int status = supervise_exec(command);
    send(gate, &byte, 1, MSG_NOSIGNAL);
    _exit(status);
}

/* The job is forked before the witness, so that the witness sees nothing that the job missed, and
 * runs only after it, so that the witness misses nothing that the job handled. */
static bool start_job(struct supervisor *supervisor, char **command, bool *started)
{
    struct inheritance inherited = take_signals(&supervisor->signals);
    int gate[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, gate) != 0)
        return false;
    supervisor->job = fork();
    if (supervisor->job < 0)
        return false;
    if (supervisor->job == 0) {
        close(gate[0]);
        become_job(command, &inherited, gate[1]);
    }
    close(gate[1]);
    cli_close_inherited();
    supervisor->witness = signal_witness_start(&supervisor->signals, command);
    char byte = 0;
    send(gate[0], &byte, 1, MSG_NOSIGNAL);
    *started = recv(gate[0], &byte, 1, 0) != 1;
    close(gate[0]);
    return true;
}

static void pass_on(struct supervisor *supervisor, const siginfo_t *info)
{
    int signal = info->si_signo;
    /* We stop too, or the shell would not notice. Raised first: a SIGCONT meanwhile cancels it. */
    if (signal == SIGTSTP)
        raise(SIGTSTP);

    bool job_has_it =
        signal_witness_saw(&supervisor->witness, signal) && getpgid(supervisor->job) == getpgrp();
    bool job_sent_it = info->si_code <= 0 && info->si_pid == supervisor->job;
    bool pass = !job_has_it && !job_sent_it;
    if (signal == SIGCONT)
        pass |= supervisor->stop_was_passed;
    if (signal == SIGCONT || signal == SIGTSTP)
        supervisor->stop_was_passed = pass && signal == SIGTSTP;

    if (pass && info->si_code == SI_QUEUE)
        sigqueue(supervisor->job, signal, info->si_value);
    else if (pass)
        kill(supervisor->job, signal);
    if (signal == SIGTSTP)
        job_control_deliver(SIGTSTP);
}

/* True once the job has ended. Reaps every child, because as a container's first process we
 * inherit its orphans. */
static bool reap(struct supervisor *supervisor, int *status)
{
    pid_t pid;
    while ((pid = waitpid(-1, status, WNOHANG)) > 0) {
        if (pid == supervisor->job)
            return true;
        if (pid == supervisor->witness.pid)
            supervisor->witness.pid = -1;
    }
    return false;
}

int supervise_job(char **command, bool *started)
{
    struct supervisor supervisor = {0};
    *started = false;
    if (!start_job(&supervisor, command, started)) {
        cli_message("cannot start '%s': %s", command[0], strerror(errno));
        return W_EXITCODE(CLI_EXIT_FAILED, 0);
    }
    int status = 0;
    while (!reap(&supervisor, &status)) {
        siginfo_t info;
        int signal = sigwaitinfo(&supervisor.signals, &info);
        if (signal == SIGCHLD)
            job_control_follow_stop(supervisor.job);
        else if (signal > 0)
            pass_on(&supervisor, &info);
    }
    signal_witness_stop(&supervisor.witness);
    return status;
}

int supervise_end_like(int wait_status)
{
    if (!WIFSIGNALED(wait_status))
        return WEXITSTATUS(wait_status);
    int fatal = WTERMSIG(wait_status);
    prctl(PR_SET_DUMPABLE, 0); /* our core file would replace the job's */
    signal(fatal, SIG_DFL);
    raise(fatal);
    job_control_deliver(fatal);
    return 128 + fatal; /* a container's first process survives its own signals */
}
