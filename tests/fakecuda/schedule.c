#include "schedule.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "common/clock.h"
#include "context.h"
#include "random.h"

#define NEVER UINT64_MAX
#define QUEUE_DEPTH 2048

struct dependent {
    struct operation *operation;
    struct dependent *next;
};

enum runner {
    RUNNER_DEVICE,
    RUNNER_QUERY,
    RUNNER_EAGER_QUERY,
    RUNNER_WAITER,
    RUNNER_CALLBACKS,
};

static struct operation *ready;
static uint64_t random_state, last_sequence;
static uint64_t device_wakes_at = NEVER;
static pthread_cond_t device_needed, callbacks_needed, progress;

uint64_t schedule_random(uint64_t bound)
{
    return random_below(&random_state, bound);
}

struct operation *operation_create(CUcontext context, const struct work *work)
{
    struct operation *operation = must_allocate(sizeof(*operation) + work->size);
    operation->work = *work;
    if (work->size)
        operation->work.data = memcpy(operation + 1, work->data, work->size);
    operation->context = context;
    operation->references = 1;
    operation->start_ns = clock_now_ns();
    operation->late_until = operation->start_ns + schedule_random(settings.late_ns + 1);
    return operation;
}

void operation_assign(struct operation **reference, struct operation *operation)
{
    if (operation)
        operation->references++;
    if (*reference && --(*reference)->references == 0)
        free(*reference);
    *reference = operation;
}

void operation_depend(struct operation *operation, struct operation *earlier)
{
    if (!earlier || earlier->done)
        return;
    struct dependent *dependent = must_allocate(sizeof(*dependent));
    *dependent = (struct dependent){operation, earlier->dependents};
    earlier->dependents = dependent;
    operation->unfinished_dependencies++;
}

static uint64_t due_at(const struct operation *operation, enum runner runner)
{
    bool querying = runner == RUNNER_QUERY || runner == RUNNER_EAGER_QUERY;
    if (operation->running || operation->work.on_host != (runner == RUNNER_CALLBACKS) ||
        (querying && operation->work.slow))
        return NEVER;
    bool hurried = runner == RUNNER_WAITER || runner == RUNNER_EAGER_QUERY;
    return operation->started || hurried ? operation->resume_at : operation->late_until;
}

/* The slack spares most submissions a context switch. */
static void announce(const struct operation *operation)
{
    uint64_t due = due_at(operation, RUNNER_DEVICE);
    if (operation->work.on_host) {
        pthread_cond_signal(&callbacks_needed);
    } else if (due + settings.late_ns < device_wakes_at) {
        device_wakes_at = due;
        pthread_cond_signal(&device_needed);
    }
    pthread_cond_broadcast(&progress);
}

static void make_ready(struct operation *operation)
{
    operation->next_ready = ready;
    ready = operation;
    announce(operation);
}

void operation_submit(struct operation *operation)
{
    CUcontext context = operation->context;
    operation->sequence = ++last_sequence;
    operation->older = context->newest;
    *(context->newest ? &context->newest->newer : &context->oldest) = operation;
    context->newest = operation;
    context->unfinished++;
    if (operation->unfinished_dependencies == 0)
        make_ready(operation);
}

static void finish(struct operation *operation)
{
    CUcontext context = operation->context;
    struct operation **link = &ready;
    while (*link != operation)
        link = &(*link)->next_ready;
    *link = operation->next_ready;
    *(operation->older ? &operation->older->newer : &context->oldest) = operation->newer;
    *(operation->newer ? &operation->newer->older : &context->newest) = operation->older;
    context->unfinished--;
    operation->done = true;
    while (operation->dependents) {
        struct dependent dependent = *operation->dependents;
        free(operation->dependents);
        operation->dependents = dependent.next;
        if (dependent.operation->start_ns < operation->end_ns)
            dependent.operation->start_ns = operation->end_ns;
        if (--dependent.operation->unfinished_dependencies == 0)
            make_ready(dependent.operation);
    }
    operation_assign(&operation, NULL);
    pthread_cond_broadcast(&progress);
}

static void run(struct operation *operation, uint64_t now)
{
    const struct work *work = &operation->work;
    bool skipped = !work->step || (operation->context->fault && !work->despite_fault);
    if (!operation->started)
        operation->end_ns = operation->start_ns;
    operation->running = true;
    bool done = skipped || work->step(operation, now);
    operation->running = false;
    operation->started = true;
    if (done)
        finish(operation);
    else
        announce(operation);
}

/* Returns 0 if it ran something, else when to try again. */
static uint64_t run_one(enum runner runner)
{
    uint64_t now = clock_now_ns(), soonest = NEVER, total_weight = 0;
    struct operation *chosen = NULL;
    for (struct operation *operation = ready; operation; operation = operation->next_ready) {
        uint64_t due = due_at(operation, runner);
        if (due > now) {
            soonest = due < soonest ? due : soonest;
            continue;
        }
        total_weight += operation->weight;
        if (!chosen || schedule_random(total_weight) < operation->weight)
            chosen = operation;
    }
    if (!chosen)
        return soonest;
    run(chosen, now);
    return 0;
}

static struct timespec to_timespec(uint64_t ns)
{
    return (struct timespec){(time_t)(ns / NS_PER_S), (long)(ns % NS_PER_S)};
}

static void sleep_until(pthread_cond_t *condition, uint64_t time)
{
    struct timespec deadline = to_timespec(time);
    if (time == NEVER)
        pthread_cond_wait(condition, &fake_lock);
    else if (time)
        pthread_cond_timedwait(condition, &fake_lock, &deadline);
}

static void *serve_device(void *unused)
{
    pthread_mutex_lock(&fake_lock);
    for (;;) {
        device_wakes_at = 0;
        device_wakes_at = run_one(RUNNER_DEVICE);
        sleep_until(&device_needed, device_wakes_at);
    }
    return unused;
}

static void *serve_callbacks(void *unused)
{
    call_forbid();
    pthread_mutex_lock(&fake_lock);
    for (;;)
        sleep_until(&callbacks_needed, run_one(RUNNER_CALLBACKS));
    return unused;
}

static void start_thread(void *(*serve)(void *), const char *name)
{
    sigset_t all, before;
    pthread_t thread;
    sigfillset(&all);
    sigdelset(&all, SIGSEGV);
    sigdelset(&all, SIGBUS);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    if (pthread_create(&thread, NULL, serve, NULL))
        misuse("the driver cannot start its threads");
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_setname_np(thread, name);
    pthread_detach(thread);
}

void schedule_start(void)
{
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&device_needed, &monotonic);
    pthread_cond_init(&callbacks_needed, &monotonic);
    pthread_cond_init(&progress, &monotonic);
    random_state = settings.seed;
    start_thread(serve_device, "fakecuda-device");
    start_thread(serve_callbacks, "fakecuda-host");
}

void schedule_advance(void)
{
    if (ready && schedule_random(4) == 0)
        run_one(RUNNER_EAGER_QUERY);
    while (ready && run_one(RUNNER_QUERY) == 0)
        continue;
}

static void hurry_host_functions(void)
{
    for (struct operation *operation = ready; operation; operation = operation->next_ready) {
        if (operation->work.on_host && operation->late_until) {
            operation->late_until = 0;
            pthread_cond_signal(&callbacks_needed);
        }
    }
}

static void help_or_sleep(void)
{
    uint64_t next = run_one(RUNNER_WAITER);
    if (next)
        hurry_host_functions();
    sleep_until(&progress, next);
}

void schedule_wait_for(struct operation *operation)
{
    struct operation *held = NULL;
    operation_assign(&held, operation);
    while (held && !held->done)
        help_or_sleep();
    operation_assign(&held, NULL);
}

bool schedule_has_blocking_work(CUcontext context, uint64_t up_to_sequence)
{
    const struct operation *operation = context->oldest;
    while (operation && !operation->blocking)
        operation = operation->newer;
    return operation && operation->sequence <= up_to_sequence;
}

void schedule_drain(CUcontext context, bool blocking_only)
{
    uint64_t last = last_sequence;
    while (blocking_only ? schedule_has_blocking_work(context, last)
                         : context->oldest && context->oldest->sequence <= last)
        help_or_sleep();
}

void schedule_wait_for_room(CUcontext context)
{
    while (context->unfinished >= QUEUE_DEPTH)
        help_or_sleep();
}

void schedule_spend(uint64_t ns)
{
    if (!ns)
        return;
    struct timespec deadline = to_timespec(clock_now_ns() + ns);
    pthread_mutex_unlock(&fake_lock);
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &deadline, NULL))
        continue;
    pthread_mutex_lock(&fake_lock);
}

EXPORT fakecuda_set_seed_fn fakecuda_set_seed;
void fakecuda_set_seed(uint64_t seed)
{
    pthread_mutex_lock(&fake_lock);
    random_state = seed;
    pthread_mutex_unlock(&fake_lock);
}
