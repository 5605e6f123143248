/* Starts the probe. Question and answer travel in a memory file, which is the probe's stdin. */
#include "probe/probe.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/cli.h"
#include "probe/measure.h"

enum {
    TIME_LIMIT_S = 120
};

static _Noreturn void become_probe(int file)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    alarm(TIME_LIMIT_S);
    if (dup2(file, STDIN_FILENO) >= 0)
        execl("/proc/self/exe", "feedshim", "doctor", PROBE_ARGUMENT, (char *)NULL);
    _exit(CLI_EXIT_CANNOT_RUN);
}

static bool run_probe(struct probe *probe, int file, int *status)
{
    if (file < 0 || pwrite(file, probe, sizeof *probe, 0) != sizeof *probe)
        return false;
    signal(SIGCHLD, SIG_DFL);
    pid_t pid = fork();
    if (pid == 0)
        become_probe(file);
    return pid > 0 && waitpid(pid, status, 0) == pid &&
           pread(file, probe, sizeof *probe, 0) == sizeof *probe;
}

void probe_ask(struct probe *probe)
{
    int status = 0;
    int file = memfd_create("feedshim-probe", 0);
    char *error = probe->error;
    size_t size = sizeof probe->error;
    if (!run_probe(probe, file, &status))
        snprintf(error, size, "cannot start the probe: %s", strerror(errno));
    else if (WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM)
        snprintf(error, size, "the driver did not answer within %d s", TIME_LIMIT_S);
    else if (WIFSIGNALED(status))
        snprintf(error, size, "the probe died: %s", strsignal(WTERMSIG(status)));
    else if (WEXITSTATUS(status) != 0)
        snprintf(error, size, "the probe ended with status %d", WEXITSTATUS(status));
    if (file >= 0)
        close(file);
}

int probe_main(void)
{
    struct probe *probe =
        mmap(NULL, sizeof *probe, PROT_READ | PROT_WRITE, MAP_SHARED, STDIN_FILENO, 0);
    if (probe == MAP_FAILED || lseek(STDIN_FILENO, 0, SEEK_END) != sizeof *probe) {
        cli_message(PROBE_ARGUMENT " is for the doctor's own use");
        return CLI_EXIT_USAGE;
    }
    probe_measure(probe);
    return EXIT_SUCCESS;
}
