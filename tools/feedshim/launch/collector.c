#include "launch/collector.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/cli.h"
#include "common/clock.h"
#include "common/sysfs.h"
#include "common/text.h"
#include "job/load.h"
#include "job/text.h"
#include "launch/run_dir.h"

/* While its job runs, a collector has this name and the job's folder as its working directory. */
#define TITLE "feedshim-merge"

enum {
    TICK_MS = 100,
    PATIENCE_MS = 2000,
};

static void print_reports(const char *folder)
{
    if (!run_dir_has_reports(folder)) {
        int error = run_dir_try_writing(folder);
        if (error)
            cli_message("no merged report: cannot write in %s: %s", folder, strerror(error));
        else
            cli_message("no report: no process of this job used CUDA on this machine");
        return;
    }
    struct job *job = job_load(&folder, 1);
    if (job->count > 0)
        job_print_text(job, options_get()->full_report, stderr);
    job_free(job);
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
    /* One write, after the folder is gone: processes that live on cannot cut into the report, and
     * a full stderr leaves no files behind. */
    static char buffer[1 << 16];
    setvbuf(stderr, buffer, _IOFBF, sizeof buffer);
    cli_close_inherited();
    if (chdir(folder) == 0)
        prctl(PR_SET_NAME, TITLE);
    char cancel;
    bool is_cancelled = recv(socket, &cancel, 1, 0) == 1;
    prctl(PR_SET_NAME, "feedshim");
    if (is_cancelled)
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

static bool stderr_is_full(void)
{
    return poll(&(struct pollfd){.fd = STDERR_FILENO, .events = POLLOUT}, 1, 0) == 0;
}

void collector_finish(const struct collector *collector, bool job_started)
{
    if (!job_started)
        send(collector->socket, "", 1, MSG_NOSIGNAL);
    close(collector->socket);

    static const int awaited[] = {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    sigset_t signals;
    sigemptyset(&signals);
    for (size_t i = 0; i < sizeof awaited / sizeof *awaited; i++)
        sigaddset(&signals, awaited[i]);
    bool must_end = false;
    for (int waited_ms = 0; waited_ms < PATIENCE_MS && !waitpid(collector->pid, NULL, WNOHANG);) {
        int signal = sigtimedwait(&signals, NULL, &(struct timespec){0, TICK_MS * NS_PER_MS});
        must_end |= signal > 0 && signal != SIGCHLD;
        if (must_end || stderr_is_full())
            waited_ms += TICK_MS;
    }
}

void collector_find_running(void (*found)(const char *folder, void *context), void *context)
{
    DIR *processes = opendir("/proc");
    if (!processes)
        return;
    for (const struct dirent *entry; (entry = readdir(processes));) {
        struct stat owner;
        char name[sizeof TITLE + 1];
        if (!text_is_digit(entry->d_name[0]) ||
            fstatat(dirfd(processes), entry->d_name, &owner, 0) != 0 || owner.st_uid != geteuid())
            continue;
        sysfs_read(name, sizeof name, "/proc/%s/comm", entry->d_name);
        if (strncmp(name, TITLE, strlen(TITLE)) != 0)
            continue;
        char *link = cli_format("/proc/%s/cwd", entry->d_name);
        char folder[PATH_MAX];
        if (realpath(link, folder))
            found(folder, context);
        free(link);
    }
    closedir(processes);
}
