#include "stats/sampler/host_state.h"

#include <semaphore.h>
#include <string.h>

#include "common/clock.h"
#include "common/sysfs.h"
#include "common/thread.h"
#include "stats/records/process.h"

/* A thread feeds a device until others have gone on launching for this long without it. */
#define FEEDING_NS (10 * NS_PER_S)

static uint64_t last_launch_ns[REPORT_DEVICES];

/* Only /proc tells a blocked thread from one that waits for a CPU. A clerk thread reads it: it has
 * a descriptor table of its own, which the sampler, needing the driver's descriptors, cannot. */
static struct {
    bool is_running;
    sem_t asked, answered;
    pid_t tid;
    char state; /* as ps shows it; 0: unknown */
} clerk;

static char read_scheduler_state(pid_t tid)
{
    char text[128];
    sysfs_read(text, sizeof text, "/proc/self/task/%d/stat", (int)tid);
    const char *name_end = strrchr(text, ')');
    if (!name_end || !name_end[1])
        return '\0';
    return name_end[2];
}

static void *run_clerk(void *unused)
{
    bool may_open = thread_leave_descriptors();
    for (;;) {
        if (sem_wait(&clerk.asked) != 0)
            continue;
        if (may_open)
            clerk.state = read_scheduler_state(clerk.tid);
        sem_post(&clerk.answered);
    }
    return unused;
}

static char ask_clerk(pid_t tid)
{
    if (!clerk.is_running)
        return '\0';
    clerk.tid = tid;
    sem_post(&clerk.asked);
    while (sem_wait(&clerk.answered) != 0)
        continue;
    return clerk.state;
}

void host_state_start(void)
{
    clerk.is_running = sem_init(&clerk.asked, 0, 0) == 0 && sem_init(&clerk.answered, 0, 0) == 0 &&
                       thread_start("feedshim-clerk", run_clerk, NULL);
}

void host_state_refresh(uint64_t now_ns)
{
    for (unsigned i = 0; i < feeders_count(); i++) {
        struct feeder *feeder = feeder_at(i);
        uint64_t launches = relaxed_load(&feeder->launches);
        if (launches == feeder->seen_launches)
            continue;
        feeder->seen_launches = launches;
        feeder->last_launch_ns = now_ns;
        for (size_t ordinal = 0; ordinal < REPORT_DEVICES; ordinal++)
            if (relaxed_load(&feeder->devices) & device_bit(&devices[ordinal]))
                last_launch_ns[ordinal] = now_ns;
    }
}

static bool feeds(struct feeder *feeder, const struct device *device)
{
    return (relaxed_load(&feeder->devices) & device_bit(device)) &&
           last_launch_ns[device - devices] < feeder->last_launch_ns + FEEDING_NS;
}

/* A thread that launches nothing may still copy or allocate for those that do; its
 * synchronisations hold nobody up. */
static int blame(struct feeder *feeder, enum activity call, const struct device *device)
{
    if (!feeds(feeder, device)) {
        bool is_helper = !(relaxed_load(&feeder->devices) & ~device_bit(device));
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
    for (unsigned i = 0; i < feeders_count(); i++) {
        struct feeder *feeder = feeder_at(i);
        enum activity call = atomic_load_explicit(&feeder->call, memory_order_acquire);
        int score = blame(feeder, call, device);
        if (score > most ||
            (score && score == most && feeder->last_launch_ns > state.feeder->last_launch_ns)) {
            most = score;
            state = (struct host_state){call, feeder, relaxed_load(&feeder->call_start_ns),
                                        relaxed_load(&feeder->call_own_ns)};
        }
    }
    return state;
}

static uint64_t cpu_time_ns(struct feeder *feeder)
{
    struct timespec time;
    if (clock_gettime(relaxed_load(&feeder->cpu_clock), &time) != 0)
        return 0;
    return (uint64_t)time.tv_sec * NS_PER_S + (uint64_t)time.tv_nsec;
}

static bool is_running(struct feeder *feeder)
{
    uint64_t now_ns = clock_now_ns();
    uint64_t cpu_ns = cpu_time_ns(feeder);
    bool ran_lately = cpu_ns > feeder->cpu_ns + (now_ns - feeder->cpu_read_at_ns) / 2;
    feeder->cpu_ns = cpu_ns;
    feeder->cpu_read_at_ns = now_ns;
    if (cpu_time_ns(feeder) > cpu_ns)
        return true;
    char state = ask_clerk(relaxed_load(&feeder->tid));
    return state ? state == 'R' : ran_lately;
}

enum activity host_state_outside_calls(const struct device *device)
{
    for (unsigned i = 0; i < feeders_count(); i++)
        if (feeds(feeder_at(i), device) && is_running(feeder_at(i)))
            return ACTIVITY_HOST_RUNNING;
    return ACTIVITY_HOST_WAITING;
}

struct feeder *host_state_main_feeder(const struct device *device)
{
    for (unsigned i = 0; i < feeders_count(); i++)
        if (feeds(feeder_at(i), device) && feeder_is_main(feeder_at(i)))
            return feeder_at(i);
    return NULL;
}
