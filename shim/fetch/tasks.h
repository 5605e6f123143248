/* The threads (feedshim-fetch) that read and decode files ahead of a DataLoader's fetch. They start
 * with the tasks, and end after a second without one. They make no CUDA call.
 *
 * LOCK_FETCH_TASKS guards the queues and every task's state. No task runs under it. */
#ifndef FEEDSHIM_FETCH_TASKS_H
#define FEEDSHIM_FETCH_TASKS_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum task_kind {
    TASK_READ, /* mostly waits for storage, so it is not held to the number of CPUs */
    TASK_COMPUTE,
    TASK_PYTHON, /* takes the GIL; its stdin and stderr are its thread's own memory files */
};

enum task_state {
    TASK_IDLE,
    TASK_QUEUED,
    TASK_RUNNING,
};

/* Starts zeroed. While it is not idle, whatever `run` uses belongs to the task. */
struct task {
    _Atomic(enum task_state) state;
    enum task_kind kind;
    void (*run)(struct task *task);
    void (*release)(struct task *task); /* set by task_drop */
    struct task *next;
};

/* How many threads may compute at once, and how many may be started. */
void tasks_set_limits(unsigned cpus, unsigned threads);
/* The task is idle. An urgent one goes ahead of all others of its kind. */
void task_submit(struct task *task, enum task_kind kind, void (*run)(struct task *),
                 bool is_urgent);
/* True if the task is now idle: it had finished, or it will never start. */
bool task_withdraw(struct task *task);
/* Runs the task, unless a thread has started it: then it sleeps, or runs one for which no CPU is
 * left. A TASK_PYTHON that has not started is withdrawn. True once the task is idle; false if the
 * time is up. Not with the GIL. */
bool task_wait(struct task *task, uint64_t most_ns);
/* Calls `release` once the task is idle. It waits for that, except for a read, which may never end:
 * then the reading thread calls it. Not with the GIL. */
void task_drop(struct task *task, void (*release)(struct task *));

/* Around a fork, and for good at the interpreter's exit: waits for the tasks that compute, and
 * starts no more of them. Not with the GIL. */
void tasks_pause(void);
void tasks_resume(void);
/* Ends the threads that have nothing to do, without waiting for them. */
void tasks_end_threads(void);

/* How long the calling thread has waited for others to compute, in all. */
uint64_t tasks_waited_ns(void);
/* The CPU time of the threads since the last call. */
uint64_t tasks_take_cpu_ns(void);

#endif
