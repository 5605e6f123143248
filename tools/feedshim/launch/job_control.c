#include "launch/job_control.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/sysfs.h"

#define WAKER_PERIOD_MS 100

void job_control_deliver(int signal)
{
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, signal);
    sigprocmask(SIG_UNBLOCK, &one, NULL);
    sigprocmask(SIG_BLOCK, &one, NULL);
}

static bool is_stopped(pid_t pid)
{
    char stat[256];
    sysfs_read(stat, sizeof stat, "/proc/%d/stat", (int)pid);
    const char *name_end = strrchr(stat, ')');
    return name_end && (strncmp(name_end, ") T", 3) == 0 || strncmp(name_end, ") t", 3) == 0);
}

/* A stopped launcher cannot notice that someone has continued or killed the job by its own pid.
 * This child does, and repeats its SIGCONT in case the launcher had yet to stop. */
static pid_t start_waker(pid_t job)
{
    pid_t launcher = getpid();
    pid_t waker = fork();
    if (waker != 0)
        return waker;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    while (getppid() == launcher) {
        if (!is_stopped(job))
            kill(launcher, SIGCONT);
        poll(NULL, 0, WAKER_PERIOD_MS);
    }
    _exit(0);
}

/* Takes back a pending SIGCONT if it is the waker's, which the job must not get. */
static void stop_waker(pid_t waker)
{
    kill(waker, SIGKILL);
    waitpid(waker, NULL, 0);
    sigset_t resume;
    sigemptyset(&resume);
    sigaddset(&resume, SIGCONT);
    siginfo_t info;
    if (sigtimedwait(&resume, &info, &(struct timespec){0}) > 0 && info.si_pid != waker)
        raise(SIGCONT);
}

void job_control_follow_stop(pid_t job)
{
    siginfo_t stop = {0};
    sigset_t pending;
    waitid(P_PID, (id_t)job, &stop, WSTOPPED | WNOHANG | WNOWAIT);
    sigpending(&pending);
    if (stop.si_pid == 0 || sigismember(&pending, SIGCONT))
        return;
    pid_t waker = start_waker(job);
    if (waker < 0)
        return;

    /* An interactive shell as the job has taken the terminal for a group of its own. `fg` gives
     * the terminal to ours, so hand it on. */
    int terminal = open("/dev/tty", O_RDONLY | O_CLOEXEC);
    bool had_terminal = tcgetpgrp(terminal) == job;
    raise(stop.si_status);
    if (stop.si_status == SIGTSTP) /* the only one of the four that is blocked */
        job_control_deliver(SIGTSTP);
    stop_waker(waker);
    if (had_terminal && tcgetpgrp(terminal) == getpgrp())
        tcsetpgrp(terminal, job);
    if (terminal >= 0)
        close(terminal);
}
