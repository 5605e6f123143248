#include "launch/signal_witness.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/clock.h"

#define TITLE "witness"

enum {
    GRACE_MS = 50,    /* for a sender that goes through the processes one by one */
    MEMORY_MS = 2000, /* an older sighting is of a signal that the launcher never got */
};

struct sighting {
    unsigned count;
    uint64_t last_ns;
};

/* pkill and killall must pick the witness when they pick the job, and not when they pick only the
 * launcher. So the launcher's name and options leave our command line; the job's words stay. */
static void rename_self(char *command)
{
    char *line = program_invocation_name;
    prctl(PR_SET_NAME, TITLE);
    if (command - line > (long)strlen(TITLE)) {
        memset(line, ' ', (size_t)(command - line));
        memcpy(line, TITLE, sizeof TITLE - 1);
    }
}

static void forget_if_old(struct sighting *sighting)
{
    if (clock_now_ns() - sighting->last_ns > MEMORY_MS * NS_PER_MS)
        sighting->count = 0;
}

static void note_signals(int source, struct sighting *sightings)
{
    struct signalfd_siginfo info;
    while (read(source, &info, sizeof info) == sizeof info) {
        struct sighting *sighting = &sightings[info.ssi_signo];
        forget_if_old(sighting);
        sighting->count++;
        sighting->last_ns = clock_now_ns();
    }
}

static bool take_sighting(int source, struct sighting *sightings, int signal)
{
    forget_if_old(&sightings[signal]);
    if (sightings[signal].count == 0) {
        poll(NULL, 0, GRACE_MS);
        note_signals(source, sightings);
    }
    if (sightings[signal].count == 0)
        return false;
    sightings[signal].count--;
    return true;
}

static void answer_questions(int socket, const sigset_t *signals)
{
    struct sighting sightings[NSIG] = {{0}};
    int source = signalfd(-1, signals, SFD_NONBLOCK);
    struct pollfd inputs[] = {{.fd = socket, .events = POLLIN}, {.fd = source, .events = POLLIN}};
    while (source >= 0 && poll(inputs, 2, -1) > 0) {
        note_signals(source, sightings);
        if (!inputs[0].revents)
            continue;
        int signal;
        if (read(socket, &signal, sizeof signal) != sizeof signal)
            return;
        bool seen = take_sighting(source, sightings, signal);
        send(socket, &seen, sizeof seen, MSG_NOSIGNAL);
    }
}

struct witness signal_witness_start(const sigset_t *signals, char **command)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return (struct witness){.pid = -1, .socket = -1};
    pid_t pid = fork();
    if (pid == 0) {
        close(ends[0]);
        rename_self(command[0]);
        send(ends[1], "", 1, MSG_NOSIGNAL);
        answer_questions(ends[1], signals);
        _exit(0);
    }
    close(ends[1]);
    char renamed;
    recv(ends[0], &renamed, 1, 0);
    return (struct witness){.pid = pid, .socket = ends[0]};
}

bool signal_witness_saw(const struct witness *witness, int signal)
{
    bool seen = false;
    if (witness->pid < 0)
        return false;
    /* A stopped witness would never answer. */
    siginfo_t stop = {0};
    waitid(P_PID, (id_t)witness->pid, &stop, WSTOPPED | WNOHANG | WNOWAIT);
    if (stop.si_pid == 0 && send(witness->socket, &signal, sizeof signal, MSG_NOSIGNAL) > 0)
        recv(witness->socket, &seen, sizeof seen, 0);
    return seen;
}

void signal_witness_stop(struct witness *witness)
{
    if (witness->pid > 0) {
        kill(witness->pid, SIGKILL);
        waitpid(witness->pid, NULL, 0);
    }
    if (witness->socket >= 0)
        close(witness->socket);
    *witness = (struct witness){.pid = -1, .socket = -1};
}
