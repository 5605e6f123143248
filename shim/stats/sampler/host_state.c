#include "stats/sampler/host_state.h"

#include <semaphore.h>
#include <string.h>

#include "common/clock.h"
#include "common/lock.h"
#include "common/sysfs.h"
#include "common/thread.h"

/* A thread feeds a device until others have gone on launching for this long without it. */
#define FEEDING_NS (10 * NS_PER_S)

static uint64_t last_launch_ns[REPORT_DEVICES];

/* Only /proc tells a blocked thread from one that waits for a CPU. A separate thread reads it, in a
 * descriptor table of its own, so that the open file cannot take a number that the program expects.
 * The sampler cannot leave the program's table: the driver's descriptors are there. */
static struct {
    bool is_running;
    sem_t asked, answered;
    pid_t tid;
    char state; /* as ps shows it; 0: unknown */
} proc_reader;

static char read_scheduler_state(pid_t tid)
{
    char text[128];
    sysfs_read(text, sizeof text, "/proc/self/task/%d/stat", (int)tid);
    const char *name_end = strrchr(text, ')');
    if (!name_end || !name_end[1])
        return '\0';
    return name_end[2];
}

static void *run_proc_reader(void *unused)
{
    bool may_open = thread_leave_descriptors();
    for (;;) {
        if (sem_wait(&proc_reader.asked) != 0)
            continue;
        if (may_open)
            proc_reader.state = read_scheduler_state(proc_reader.tid);
        sem_post(&proc_reader.answered);
    }
    return unused;
}

static char ask_proc_reader(pid_t tid)
{
    if (!proc_reader.is_running)
        return '\0';
    proc_reader.tid = tid;
    sem_post(&proc_reader.asked);
    while (sem_wait(&proc_reader.answered) != 0)
        continue;
    return proc_reader.state;
}

void host_state_start(void)
{
    proc_reader.is_running = sem_init(&proc_reader.asked, 0, 0) == 0 &&
                             sem_init(&proc_reader.answered, 0, 0) == 0 &&
                             thread_start("feedshim-clerk", run_proc_reader, NULL);
}

void host_state_refresh(uint64_t now_ns)
{
    for (unsigned i = 0; i < threads_count(); i++) {
        struct program_thread *thread = threads_at(i);
        uint64_t launches = relaxed_load(&thread->launches);
        if (launches == thread->seen_launches)
            continue;
        thread->seen_launches = launches;
        thread->last_launch_ns = now_ns;
        for (size_t ordinal = 0; ordinal < REPORT_DEVICES; ordinal++)
            if (relaxed_load(&thread->devices) & device_bit(&devices[ordinal]))
                last_launch_ns[ordinal] = now_ns;
    }
}

static bool feeds(struct program_thread *thread, const struct device *device)
{
    return (relaxed_load(&thread->devices) & device_bit(device)) &&
           last_launch_ns[device - devices] < thread->last_launch_ns + FEEDING_NS;
}

/* Scores how likely this thread is to be what keeps `device` waiting; 0: not at all. One that
 * launches nothing may still copy or allocate for those that do, but its synchronisations delay
 * nobody. */
static int blame(struct program_thread *thread, enum activity call, const struct device *device)
{
    if (!feeds(thread, device)) {
        bool is_helper = !(relaxed_load(&thread->devices) & ~device_bit(device));
        return is_helper && call != ACTIVITY_NONE && call != ACTIVITY_SYNC ? 2 : 0;
    }
    if (call == ACTIVITY_NONE)
        return 1;
    return call == ACTIVITY_SYNC ? 3 : 4;
}

struct host_state host_state_call(const struct device *device)
{
    struct host_state state = {ACTIVITY_NONE, NULL, 0, 0};
    int most = 0;
    for (unsigned i = 0; i < threads_count(); i++) {
        struct program_thread *thread = threads_at(i);
        enum activity call = atomic_load_explicit(&thread->call, memory_order_acquire);
        int score = blame(thread, call, device);
        if (score > most ||
            (score && score == most && thread->last_launch_ns > state.thread->last_launch_ns)) {
            most = score;
            state = (struct host_state){call, thread, relaxed_load(&thread->call_start_ns),
                                        relaxed_load(&thread->call_own_ns)};
        }
    }
    return state;
}

static uint64_t cpu_time_ns(struct program_thread *thread)
{
    struct timespec time;
    if (clock_gettime(relaxed_load(&thread->cpu_clock), &time) != 0)
        return 0;
    return (uint64_t)time.tv_sec * NS_PER_S + (uint64_t)time.tv_nsec;
}

static bool is_running(struct program_thread *thread)
{
    uint64_t now_ns = clock_now_ns();
    uint64_t cpu_ns = cpu_time_ns(thread);
    bool ran_lately = cpu_ns > thread->cpu_ns + (now_ns - thread->cpu_read_at_ns) / 2;
    thread->cpu_ns = cpu_ns;
    thread->cpu_read_at_ns = now_ns;
    if (cpu_time_ns(thread) > cpu_ns)
        return true;
    char state = ask_proc_reader(relaxed_load(&thread->tid));
    return state ? state == 'R' : ran_lately;
}

enum activity host_state_outside_calls(const struct device *device)
{
    INVARIANT(!lock_is_held(LOCK_PAUSE_GATE));
    for (unsigned i = 0; i < threads_count(); i++)
        if (feeds(threads_at(i), device) && is_running(threads_at(i)))
            return ACTIVITY_HOST_RUNNING;
    return ACTIVITY_HOST_WAITING;
}

struct program_thread *host_state_main_thread(const struct device *device)
{
    for (unsigned i = 0; i < threads_count(); i++)
        if (feeds(threads_at(i), device) && threads_is_main(threads_at(i)))
            return threads_at(i);
    return NULL;
}
