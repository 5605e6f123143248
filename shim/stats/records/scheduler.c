#include "stats/records/scheduler.h"

#include <dirent.h>
#include <fcntl.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/sysfs.h"
#include "common/text.h"
#include "common/thread.h"

#define NEWEST_THREADS 4
#define CALL_ARGUMENTS 6

static struct {
    bool is_running;
    sem_t asked, answered;
    void (*job)(void *argument);
    void *argument;
} clerk;

struct question {
    pid_t tid, found;
    char state;
    struct sleeper sleeper;
};

static void *run_clerk(void *unused)
{
    bool may_open = thread_leave_descriptors();
    for (;;) {
        if (sem_wait(&clerk.asked) != 0)
            continue;
        if (may_open)
            clerk.job(clerk.argument);
        sem_post(&clerk.answered);
    }
    return unused;
}

void scheduler_start(void)
{
    clerk.is_running = sem_init(&clerk.asked, 0, 0) == 0 && sem_init(&clerk.answered, 0, 0) == 0 &&
                       thread_start("feedshim-clerk", run_clerk, NULL);
}

void scheduler_run(void (*job)(void *argument), void *argument)
{
    if (!clerk.is_running)
        return;
    clerk.job = job;
    clerk.argument = argument;
    sem_post(&clerk.asked);
    while (sem_wait(&clerk.answered) != 0)
        continue;
}

/* 0 for feedshim's own threads too. */
static char state_of(pid_t tid)
{
    char text[128];
    sysfs_read(text, sizeof text, "/proc/self/task/%d/stat", (int)tid);
    const char *name_end = strrchr(text, ')');
    if (!name_end || !name_end[1] || strstr(text, "(feedshim-"))
        return '\0';
    return name_end[2];
}

static void read_state(void *argument)
{
    struct question *question = argument;
    question->state = state_of(question->tid);
}

char scheduler_state(pid_t tid)
{
    struct question question = {.tid = tid};
    scheduler_run(read_state, &question);
    return question.state;
}

/* The file has the call's number, its arguments, the stack pointer and the program counter. */
static void read_sleeper(void *argument)
{
    struct question *question = argument;
    char text[256];
    sysfs_read(text, sizeof text, "/proc/self/task/%d/syscall", (int)question->tid);
    if (!text_is_digit(text[0]))
        return;
    char *next;
    long call = strtol(text, &next, 10);
    uintptr_t values[CALL_ARGUMENTS + 1];
    for (size_t i = 0; i <= CALL_ARGUMENTS; i++)
        values[i] = strtoull(next, &next, 16);
    question->sleeper = (struct sleeper){call == SYS_futex ? values[0] : 0, values[CALL_ARGUMENTS]};
}

struct sleeper scheduler_sleeper(pid_t tid)
{
    struct question question = {.tid = tid};
    scheduler_run(read_sleeper, &question);
    return question.sleeper;
}

/* The folder lists the oldest first. Not opendir: its malloc would reserve an arena of 64 MiB. */
static void list_newest(pid_t newest[NEWEST_THREADS])
{
    static _Alignas(struct dirent64) char entries[8192];
    int folder = open("/proc/self/task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return;
    size_t count = 0;
    for (long size; (size = syscall(SYS_getdents64, folder, entries, sizeof entries)) > 0;) {
        for (long at = 0; at < size;) {
            const struct dirent64 *entry = (const void *)(entries + at);
            newest[count++ % NEWEST_THREADS] = (pid_t)strtol(entry->d_name, NULL, 10);
            at += entry->d_reclen;
        }
    }
    close(folder);
}

static void find_running(void *argument)
{
    struct question *question = argument;
    pid_t newest[NEWEST_THREADS] = {0};
    list_newest(newest);
    for (size_t i = 0; i < NEWEST_THREADS && !question->found; i++)
        if (newest[i] > question->tid && state_of(newest[i]) == 'R')
            question->found = newest[i];
}

pid_t scheduler_running_after(pid_t tid)
{
    struct question question = {.tid = tid};
    scheduler_run(find_running, &question);
    return question.found;
}
