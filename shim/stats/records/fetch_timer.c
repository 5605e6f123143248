#include "stats/records/fetch_timer.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/numbers.h"
#include "common/relaxed.h"
#include "common/sysfs.h"
#include "common/thread.h"

/* A shorter fetch is not worth the three system calls that read the scheduler's figure. */
#define LONG_FETCH_NS NS_PER_MS
/* Reading a CPU clock is a system call too. So of a loader's short fetches, one in each such period
 * is clocked, and stands for the others. */
#define CPU_CLOCK_PERIOD_NS (10 * NS_PER_MS)
/* A long fetch that was not clocked is charged with the loop's work since the last reading. So
 * after a long one, all are clocked for this long. */
#define CLOCK_ALL_NS (100 * NS_PER_MS)
/* The process's clock visits every thread, so the loop reads it only while fetches sleep. */
#define SLEEPY_PART 8

static THREAD_LOCAL uint64_t thread_ns, process_ns, no_core_total_ns;

static _Atomic clockid_t senders_clock; /* 0, which is no CPU clock, until there is a sender */
static THREAD_LOCAL bool is_workers_fetcher;

static uint64_t read_process_clock(void)
{
    struct timespec sent = {0};
    clockid_t sender = relaxed_load(&senders_clock);
    if (sender)
        clock_gettime(sender, &sent); /* which fails once that thread has ended */
    return excess_u64(clock_read_ns(CLOCK_PROCESS_CPUTIME_ID),
                      (uint64_t)sent.tv_sec * NS_PER_S + (uint64_t)sent.tv_nsec);
}

static void read_cpu_clocks(struct fetch_timer *timer)
{
    thread_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    process_ns = relaxed_load(&timer->watches_helpers) ? read_process_clock() : 0;
}

/* How long this thread has been ready to run with no core free, since the last call. */
static uint64_t read_no_core_ns(void)
{
    char text[96] = "";
    sysfs_read(text, sizeof text, "/proc/thread-self/schedstat");
    uint64_t before_ns = no_core_total_ns;
    no_core_total_ns = strtoull(text + strcspn(text, " "), NULL, 10);
    return excess_u64(no_core_total_ns, before_ns);
}

struct fetch_start fetch_timer_start(struct fetch_timer *timer)
{
    uint64_t now_ns = clock_now_ns();
    bool is_clocked = now_ns >= relaxed_load(&timer->due_ns);
    if (is_clocked)
        read_cpu_clocks(timer);
    return (struct fetch_start){now_ns, thread_ns, process_ns, is_clocked};
}

static struct fetch_cost stop(struct fetch_timer *timer, const struct fetch_start *start,
                              uint64_t now_ns, bool is_worker)
{
    struct fetch_cost cost = {.wall_ns = now_ns - start->wall_ns};
    bool is_long = cost.wall_ns > LONG_FETCH_NS;
    if (!is_long && !start->is_clocked) {
        cost.cpu_ns = (uint64_t)(relaxed_load(&timer->cpu_share) * (double)cost.wall_ns);
        return cost;
    }
    read_cpu_clocks(timer);
    uint64_t own_ns = excess_u64(thread_ns, start->thread_ns);
    cost.cpu_ns = min_u64(own_ns, cost.wall_ns);
    if (is_long) {
        cost.no_core_ns = min_u64(read_no_core_ns(), cost.wall_ns - cost.cpu_ns);
        uint64_t asleep_ns = cost.wall_ns - cost.cpu_ns - cost.no_core_ns;
        uint64_t others_ns =
            start->process_ns ? excess_u64(process_ns, start->process_ns + own_ns) : 0;
        cost.helper_cpu_ns = is_worker ? others_ns : min_u64(others_ns, asleep_ns);
        cost.cpu_ns += cost.helper_cpu_ns;
        relaxed_store(&timer->watches_helpers, is_worker || asleep_ns > cost.wall_ns / SLEEPY_PART);
        relaxed_store(&timer->clock_all_until_ns, now_ns + CLOCK_ALL_NS);
    } else {
        relaxed_store(&timer->cpu_share, share_of(cost.cpu_ns, cost.wall_ns));
    }
    bool clocks_all = now_ns < relaxed_load(&timer->clock_all_until_ns);
    relaxed_store(&timer->due_ns, clocks_all ? 0 : now_ns + CPU_CLOCK_PERIOD_NS);
    return cost;
}

struct fetch_cost fetch_timer_stop(struct fetch_timer *timer, const struct fetch_start *start,
                                   uint64_t now_ns)
{
    return stop(timer, start, now_ns, false);
}

void fetch_timer_drop(struct fetch_timer *timer, const struct fetch_start *start)
{
    if (start->is_clocked)
        relaxed_store(&timer->due_ns, start->wall_ns + CLOCK_ALL_NS);
}

static struct fetch_timer workers_timer;
static struct fetch_start workers_start;

void fetch_timer_note_sending_thread(void)
{
    clockid_t clock;
    if (!is_workers_fetcher && pthread_getcpuclockid(pthread_self(), &clock) == 0)
        relaxed_store(&senders_clock, clock);
}

void fetch_timer_start_in_worker(void)
{
    static pid_t pid;
    if (pid != getpid()) { /* the readings so far are the parent's */
        pid = getpid();
        is_workers_fetcher = true;
        senders_clock = 0;
        workers_timer.due_ns = 0;
        workers_timer.watches_helpers = true;
        read_no_core_ns();
    }
    workers_start = fetch_timer_start(&workers_timer);
}

void fetch_timer_stop_in_worker(struct fetch_cost *cost)
{
    *cost = stop(&workers_timer, &workers_start, clock_now_ns(), true);
}
