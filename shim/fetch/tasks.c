#include "fetch/tasks.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/lock.h"
#include "common/thread.h"

#define IDLE_NS NS_PER_S

struct queue {
    struct task *first, *last;
};

static struct pool {
    struct lock lock;
    pthread_cond_t has_work, has_finished;
    struct queue reads, computations;
    unsigned cpus, computing; /* threads that may, and that do */
    unsigned most_threads, threads, sleeping;
    unsigned pauses;
    bool is_waking; /* a thread is on its way, and will wake the next */
    bool is_ending;
} pool = {LOCK_INITIALIZER(LOCK_FETCH_TASKS), .has_work = PTHREAD_COND_INITIALIZER,
          .has_finished = PTHREAD_COND_INITIALIZER};

static _Atomic uint64_t cpu_ns;
static THREAD_LOCAL uint64_t waited_ns;
static THREAD_LOCAL bool has_own_descriptors, has_own_streams;

static struct queue *queue_of(const struct task *task)
{
    return task->kind == TASK_READ ? &pool.reads : &pool.computations;
}

static void unqueue(struct task *task, enum task_state state)
{
    struct queue *queue = queue_of(task);
    struct task *before = NULL, **link = &queue->first;
    for (; *link != task; link = &before->next)
        before = *link;
    *link = task->next;
    if (queue->last == task)
        queue->last = before;
    task->state = state;
}

static struct task *next_task(void)
{
    if (pool.computations.first && pool.computing < pool.cpus && !pool.pauses)
        return pool.computations.first;
    return pool.reads.first;
}

/* False if the time ran out. */
static bool sleep_on(pthread_cond_t *condition, uint64_t most_ns)
{
    uint64_t end_ns = clock_read_ns(CLOCK_REALTIME) + most_ns;
    struct timespec end = {(time_t)(end_ns / NS_PER_S), (long)(end_ns % NS_PER_S)};
    return pthread_cond_timedwait(condition, &pool.lock.mutex, &end) != ETIMEDOUT;
}

/* Gives up the lock meanwhile. */
static void run_task(struct task *task, bool may_run)
{
    unqueue(task, TASK_RUNNING);
    lock_release(&pool.lock);
    if (may_run)
        task->run(task);
    lock_take(&pool.lock);
    void (*release)(struct task *) = task->release;
    task->state = TASK_IDLE; /* from here on its owner may reuse it */
    if (release)
        release(task);
    pthread_cond_broadcast(&pool.has_finished);
}

static bool replace_with_memory_file(int descriptor)
{
    int file = memfd_create("feedshim-fetch", MFD_CLOEXEC);
    return file == descriptor || (file >= 0 && dup2(file, descriptor) >= 0 && close(file) == 0);
}

static bool take_own_streams(void)
{
    if (has_own_descriptors && !has_own_streams)
        has_own_streams =
            replace_with_memory_file(STDIN_FILENO) && replace_with_memory_file(STDERR_FILENO);
    return has_own_streams;
}

static void *serve(void *unused);

/* One at a time: a wake-up costs the fetching thread several microseconds. */
static void wake_a_thread(void)
{
    if (pool.is_waking || !next_task())
        return;
    if (pool.sleeping)
        pool.is_waking = pthread_cond_signal(&pool.has_work) == 0;
    else if (pool.threads < pool.most_threads)
        pool.threads += pool.is_waking = thread_start("feedshim-fetch", serve, NULL);
}

static void *serve(void *unused)
{
    /* It keeps stdout, because a library that writes to stderr may flush the program's. */
    has_own_descriptors = thread_keep_descriptors_below(STDERR_FILENO + 1);
    sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0}); /* never preempts its waker */
    uint64_t counted_ns = 0;
    lock_take(&pool.lock);
    for (bool is_needed = true; is_needed || next_task();) {
        pool.is_waking = false;
        for (struct task *task; (task = next_task());) {
            bool computes = task->kind != TASK_READ;
            pool.computing += computes;
            if (task->next || (computes && pool.reads.first))
                wake_a_thread();
            run_task(task, task->kind != TASK_PYTHON || take_own_streams());
            pool.computing -= computes;
            uint64_t used_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
            cpu_ns += used_ns - counted_ns;
            counted_ns = used_ns;
        }
        pool.sleeping++;
        is_needed = !pool.is_ending && sleep_on(&pool.has_work, IDLE_NS);
        pool.sleeping--;
    }
    pool.is_waking = false;
    pool.threads--;
    lock_release(&pool.lock);
    return unused;
}

/* The parent's tasks stay as they were. Their owners must not use them in the child. */
static void start_afresh(void)
{
    cpu_ns = 0;
    pool = (struct pool){LOCK_INITIALIZER(LOCK_FETCH_TASKS), .has_work = PTHREAD_COND_INITIALIZER,
                         .has_finished = PTHREAD_COND_INITIALIZER};
}

static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, start_afresh);
}

static void lock_pool(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    lock_take(&pool.lock);
}

void tasks_set_limits(unsigned cpus, unsigned threads)
{
    lock_pool();
    pool.cpus = cpus;
    pool.most_threads = threads;
    lock_release(&pool.lock);
}

void task_submit(struct task *task, enum task_kind kind, void (*run)(struct task *), bool is_urgent)
{
    *task = (struct task){.run = run, .kind = kind, .state = TASK_QUEUED};
    struct queue *queue = queue_of(task);
    lock_pool();
    struct task **link = is_urgent || !queue->last ? &queue->first : &queue->last->next;
    task->next = *link;
    *link = task;
    if (!task->next)
        queue->last = task;
    pool.is_ending = false;
    wake_a_thread();
    lock_release(&pool.lock);
}

bool task_withdraw(struct task *task)
{
    lock_pool();
    if (task->state == TASK_QUEUED)
        unqueue(task, TASK_IDLE);
    lock_release(&pool.lock);
    return task->state == TASK_IDLE;
}

bool task_wait(struct task *task, uint64_t most_ns)
{
    if (task->state == TASK_IDLE)
        return true;
    uint64_t end_ns = clock_now_ns() + most_ns;
    lock_pool();
    for (uint64_t now_ns; task->state != TASK_IDLE && (now_ns = clock_now_ns()) < end_ns;) {
        struct task *own = task->state == TASK_QUEUED    ? task
                           : pool.computing >= pool.cpus ? pool.computations.first
                                                         : NULL;
        if (own && own->kind != TASK_PYTHON) {
            run_task(own, true);
        } else if (own == task) {
            unqueue(task, TASK_IDLE);
        } else {
            sleep_on(&pool.has_finished, end_ns - now_ns);
            waited_ns += task->kind == TASK_READ ? 0 : clock_now_ns() - now_ns;
        }
    }
    lock_release(&pool.lock);
    return task->state == TASK_IDLE;
}

void task_drop(struct task *task, void (*release)(struct task *))
{
    lock_pool();
    if (task->state == TASK_QUEUED)
        unqueue(task, TASK_IDLE);
    while (task->state == TASK_RUNNING && task->kind != TASK_READ)
        sleep_on(&pool.has_finished, IDLE_NS);
    bool is_idle = task->state == TASK_IDLE;
    task->release = release;
    lock_release(&pool.lock);
    if (is_idle)
        release(task);
}

void tasks_pause(void)
{
    lock_pool();
    for (pool.pauses++; pool.computing;)
        sleep_on(&pool.has_finished, IDLE_NS);
    lock_release(&pool.lock);
}

void tasks_resume(void)
{
    lock_pool();
    pool.pauses -= pool.pauses > 0;
    wake_a_thread();
    lock_release(&pool.lock);
}

void tasks_end_threads(void)
{
    lock_pool();
    pool.is_ending = true;
    pthread_cond_broadcast(&pool.has_work);
    lock_release(&pool.lock);
}

uint64_t tasks_waited_ns(void)
{
    return waited_ns;
}

uint64_t tasks_take_cpu_ns(void)
{
    return atomic_exchange(&cpu_ns, 0);
}
