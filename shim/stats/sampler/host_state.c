#include "stats/sampler/host_state.h"

#include "common/clock.h"
#include "common/lock.h"
#include "common/numbers.h"
#include "stats/records/scheduler.h"

/* A thread feeds a device until others have gone on launching for this long without it. */
#define FEEDING_NS (10 * NS_PER_S)

static uint64_t last_launch_ns[REPORT_DEVICES];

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

/* A memcpy inside a hooked call is a part of that call. */
static struct host_state call_of(struct program_thread *thread)
{
    enum activity call = atomic_load_explicit(&thread->call, memory_order_acquire);
    if (call == ACTIVITY_NONE && atomic_load(&thread->is_in_memcpy) &&
        clock_now_ns() < relaxed_load(&thread->memcpy_deadline_ns))
        return (struct host_state){relaxed_load(&thread->memcpy_activity), thread,
                                   relaxed_load(&thread->memcpy_start_ns), UINT64_MAX};
    return (struct host_state){call, thread, relaxed_load(&thread->call_start_ns),
                               relaxed_load(&thread->call_own_ns)};
}

struct host_state host_state_call(const struct device *device)
{
    struct host_state state = {ACTIVITY_NONE, NULL, 0, 0};
    int most = 0;
    for (unsigned i = 0; i < threads_count(); i++) {
        struct program_thread *thread = threads_at(i);
        struct host_state call = call_of(thread);
        int score = blame(thread, call.activity, device);
        if (score > most ||
            (score && score == most && thread->last_launch_ns > state.thread->last_launch_ns)) {
            most = score;
            state = call;
        }
    }
    return state;
}

static bool is_running(struct program_thread *thread)
{
    uint64_t now_ns = clock_now_ns();
    uint64_t cpu_ns = threads_cpu_ns(thread);
    bool ran_lately = cpu_ns > thread->cpu_ns + (now_ns - thread->cpu_read_at_ns) / 2;
    thread->cpu_ns = cpu_ns;
    thread->cpu_read_at_ns = now_ns;
    if (threads_cpu_ns(thread) > cpu_ns)
        return true;
    /* Only /proc tells a blocked thread from one that waits for a CPU. */
    char state = scheduler_state(relaxed_load(&thread->tid));
    return state ? state == 'R' : ran_lately;
}

struct host_state host_state_outside_calls(const struct device *device)
{
    INVARIANT(!lock_is_held(LOCK_PAUSE_GATE));
    struct program_thread *latest = NULL;
    struct program_thread *running = NULL;
    for (unsigned i = 0; i < threads_count(); i++) {
        struct program_thread *thread = threads_at(i);
        if (!feeds(thread, device))
            continue;
        if (!latest || thread->last_launch_ns > latest->last_launch_ns)
            latest = thread;
        if (!running && is_running(thread))
            running = thread;
    }
    /* Where each request gets a thread, the next to launch is one that CUDA has not seen yet. */
    struct ended_launcher ended = threads_ended_launcher();
    if (!running && ended.tid && (!latest || latest->last_launch_ns < ended.at_ns)) {
        pid_t tid = scheduler_running_after(ended.tid);
        running = tid ? threads_newcomer(tid) : NULL;
    }
    return running ? (struct host_state){.activity = ACTIVITY_HOST_RUNNING, .thread = running}
                   : (struct host_state){.activity = ACTIVITY_HOST_WAITING, .thread = latest};
}

struct copying host_state_copying(const struct device *device, uint64_t now_ns)
{
    struct copying copying = {0};
    uint64_t latest_ns = 0;
    for (unsigned i = 0; i < threads_count(); i++) {
        struct program_thread *thread = threads_at(i);
        enum activity latest = relaxed_load(&thread->latest_copy);
        if (latest == ACTIVITY_NONE || !blame(thread, latest, device))
            continue;
        copying.total_ns += atomic_load(&thread->copying_ns);
        enum activity call = atomic_load(&thread->call);
        uint64_t start_ns = relaxed_load(&thread->call_start_ns);
        if (activity_is_copy(call) && !activity_is_small_copy(call))
            copying.total_ns += excess_u64(now_ns, start_ns);
        if (start_ns >= latest_ns)
            copying.latest = (struct host_state){.activity = latest, .thread = thread};
        latest_ns = max_u64(latest_ns, start_ns);
    }
    return copying;
}
