#include "launch/collector.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/cli.h"
#include "job/load.h"
#include "job/text.h"
#include "launch/run_dir.h"

static void print_reports(const char *folder)
{
    if (!run_dir_has_reports(folder)) {
        cli_message("no report: no process of this job used CUDA on this machine");
        return;
    }
    /* In one write, so that the output of processes that live on cannot cut into it. */
    static char buffer[1 << 16];
    setvbuf(stderr, buffer, _IOFBF, sizeof buffer);
    struct job *job = job_load(&folder, 1);
    if (job->count > 0)
        job_print_text(job, stderr);
    job_free(job);
    fflush(stderr);
}

/* A process that finds the folder gone prints its own report. Rename the folder before reading it,
 * so that a process that exits late cannot save a report there that is never shown. */
static void print_and_remove(const char *folder, bool print)
{
    char *moved = cli_format("%s.ended", folder);
    if (rename(folder, moved) == 0)
        folder = moved;
    if (print)
        print_reports(folder);
    run_dir_remove(folder);
    free(moved);
}

static void print_and_keep(const char *folder, bool print)
{
    if (!print)
        return;
    print_reports(folder);
    if (run_dir_has_reports(folder))
        cli_message("the reports are kept in %s", folder);
}

static _Noreturn void collect(int socket, const char *folder, bool keep, bool print)
{
    close(STDIN_FILENO);
    close(STDOUT_FILENO);
    char cancel;
    if (recv(socket, &cancel, 1, 0) == 1)
        run_dir_remove(folder);
    else if (keep)
        print_and_keep(folder, print);
    else
        print_and_remove(folder, print);
    fflush(stderr);
    _exit(0);
}

static bool fork_collector(struct collector *collector, const char *folder, bool keep, bool print)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return false;
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    pid_t pid = fork();
    if (pid == 0) {
        close(ends[0]);
        collect(ends[1], folder, keep, print);
    }
    close(ends[1]);
    if (pid > 0)
        setpgid(pid, pid);
    else
        close(ends[0]);
    sigprocmask(SIG_SETMASK, &before, NULL);
    *collector = (struct collector){.pid = pid, .socket = ends[0]};
    return pid > 0;
}

bool collector_start(struct collector *collector, const char *keep_in, bool print)
{
    char *folder = keep_in ? run_dir_make_in(keep_in) : run_dir_make_temporary();
    if (!folder)
        return false;
    bool started = fork_collector(collector, folder, keep_in != NULL, print) &&
                   setenv(RUN_DIR_VARIABLE, folder, 1) == 0;
    if (!started) {
        cli_message("cannot start the process that merges the reports: %s", strerror(errno));
        run_dir_remove(folder);
    }
    free(folder);
    return started;
}

void collector_finish(const struct collector *collector, bool job_started)
{
    if (!job_started)
        send(collector->socket, "", 1, MSG_NOSIGNAL);
    close(collector->socket);
    waitpid(collector->pid, NULL, 0);
}
