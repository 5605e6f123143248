#include "stats/records/threads.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

THREAD_LOCAL struct feeder *feeder_of_thread;

static struct feeder slots[FEEDERS_MAX + 1];
static struct feeder *const shared_slot = &slots[FEEDERS_MAX];
static atomic_uint used;
static pthread_key_t exit_key;
static bool have_exit_key, slots_count_alone;
static pid_t main_tid;

static void leave(void *slot)
{
    struct feeder *feeder = slot;
    /* Another key's destructor may still call CUDA. */
    feeder_of_thread = shared_slot;
    relaxed_store(&feeder->call, ACTIVITY_NONE);
    relaxed_store(&feeder->devices, 0);
    atomic_store(&feeder->tid, 0);
}

void feeders_start(bool is_traced)
{
    slots_count_alone = !is_traced;
    main_tid = getpid();
    have_exit_key = pthread_key_create(&exit_key, leave) == 0;
}

struct feeder *feeder_join(void)
{
    pid_t tid = (pid_t)syscall(SYS_gettid);
    feeder_of_thread = shared_slot;
    for (unsigned i = 0; i < FEEDERS_MAX; i++) {
        pid_t vacant = 0;
        if (!atomic_compare_exchange_strong(&slots[i].tid, &vacant, tid))
            continue;
        slots[i].counts_alone = slots_count_alone;
        clockid_t cpu_clock;
        if (pthread_getcpuclockid(pthread_self(), &cpu_clock) == 0)
            relaxed_store(&slots[i].cpu_clock, cpu_clock);
        if (have_exit_key)
            pthread_setspecific(exit_key, &slots[i]);
        unsigned count = atomic_load(&used);
        while (count <= i && !atomic_compare_exchange_weak(&used, &count, i + 1))
            continue;
        feeder_of_thread = &slots[i];
        break;
    }
    return feeder_of_thread;
}

unsigned feeders_count(void)
{
    return atomic_load(&used);
}

struct feeder *feeder_at(unsigned index)
{
    return &slots[index];
}

unsigned feeder_index(const struct feeder *feeder)
{
    return (unsigned)(feeder - slots);
}

bool feeder_is_main(const struct feeder *feeder)
{
    return relaxed_load(&feeder->tid) == main_tid;
}

static void add_counts(struct report *report, struct feeder *feeder)
{
    report->launches += relaxed_load(&feeder->launches);
    report->sync.count += relaxed_load(&feeder->syncs);
    report->sync.blocked_ns += relaxed_load(&feeder->sync_ns);
    for (size_t i = 0; i < DIRECTION_COUNT; i++) {
        struct tiny_copies *tiny = &feeder->tiny[i];
        struct report_copies *small = &report->directions[i].classes[COPY_SMALL];
        struct report_tally *passed = &report->directions[i].passed[PASS_SMALL];
        uint64_t count = relaxed_load(&tiny->count);
        uint64_t bytes = relaxed_load(&tiny->bytes);
        passed->count += count;
        passed->bytes += bytes;
        small->count += count;
        small->bytes += bytes;
        small->timed_bytes += bytes;
        small->transfer_ns += relaxed_load(&tiny->transfer_ns);
        small->queue_wait_ns += relaxed_load(&tiny->queue_wait_ns);
    }
}

void feeders_fill(struct report *report)
{
    add_counts(report, shared_slot);
    for (unsigned i = 0; i < feeders_count(); i++)
        add_counts(report, &slots[i]);
}
