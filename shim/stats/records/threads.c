#include "stats/records/threads.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/clock.h"

THREAD_LOCAL struct program_thread *threads_own_slot;

static struct program_thread slots[THREADS_MAX + 1];
static struct program_thread *const shared_slot = &slots[THREADS_MAX];
static atomic_uint used;
static pthread_key_t exit_key;
static bool have_exit_key, slots_count_alone;
static struct program_thread newcomer;
static _Atomic pid_t ended_tid;
static _Atomic uint64_t ended_at_ns;

static void free_slot(void *slot)
{
    struct program_thread *thread = slot;
    /* Another pthread key's destructor may still call CUDA on this thread. */
    threads_own_slot = shared_slot;
    relaxed_store(&thread->call, ACTIVITY_NONE);
    relaxed_store(&thread->is_in_memcpy, false);
    if (relaxed_load(&thread->devices)) {
        relaxed_store(&ended_tid, relaxed_load(&thread->tid));
        relaxed_store(&ended_at_ns, clock_now_ns());
    }
    relaxed_store(&thread->devices, 0);
    atomic_store(&thread->tid, 0);
}

void threads_start(bool is_traced)
{
    slots_count_alone = !is_traced;
    have_exit_key = pthread_key_create(&exit_key, free_slot) == 0;
}

static void take_over_from_newcomer(struct program_thread *slot)
{
    relaxed_add(&slot->unplaced[ACTIVITY_HOST_RUNNING].idle_ns,
                atomic_exchange(&newcomer.unplaced[ACTIVITY_HOST_RUNNING].idle_ns, 0));
    atomic_fetch_or(&slot->due_activities, 1U << ACTIVITY_HOST_RUNNING);
}

struct program_thread *threads_claim_slot(void)
{
    pid_t tid = (pid_t)syscall(SYS_gettid);
    threads_own_slot = shared_slot;
    for (unsigned i = 0; i < THREADS_MAX; i++) {
        pid_t vacant = 0;
        if (!atomic_compare_exchange_strong(&slots[i].tid, &vacant, tid))
            continue;
        slots[i].counts_alone = slots_count_alone;
        relaxed_store(&slots[i].handle, pthread_self());
        if (relaxed_load(&newcomer.tid) == tid && atomic_exchange(&newcomer.due_activities, 0))
            take_over_from_newcomer(&slots[i]);
        clockid_t cpu_clock;
        if (pthread_getcpuclockid(pthread_self(), &cpu_clock) == 0)
            relaxed_store(&slots[i].cpu_clock, cpu_clock);
        if (have_exit_key)
            pthread_setspecific(exit_key, &slots[i]);
        unsigned count = atomic_load(&used);
        while (count <= i && !atomic_compare_exchange_weak(&used, &count, i + 1))
            continue;
        threads_own_slot = &slots[i];
        break;
    }
    return threads_own_slot;
}

uint64_t threads_cpu_ns(struct program_thread *thread)
{
    struct timespec time;
    if (clock_gettime(relaxed_load(&thread->cpu_clock), &time) != 0)
        return 0;
    return (uint64_t)time.tv_sec * NS_PER_S + (uint64_t)time.tv_nsec;
}

unsigned threads_count(void)
{
    return atomic_load(&used);
}

struct program_thread *threads_at(unsigned index)
{
    return &slots[index];
}

unsigned threads_index(const struct program_thread *thread)
{
    return (unsigned)(thread - slots);
}

struct ended_launcher threads_ended_launcher(void)
{
    return (struct ended_launcher){relaxed_load(&ended_tid), relaxed_load(&ended_at_ns)};
}

struct program_thread *threads_newcomer(pid_t tid)
{
    relaxed_store(&newcomer.tid, tid);
    return &newcomer;
}

static void add_counts(struct report *report, struct program_thread *thread)
{
    report->launches += relaxed_load(&thread->launches);
    report->sync.count += relaxed_load(&thread->syncs);
    report->sync.blocked_ns += relaxed_load(&thread->sync_ns);
    for (size_t i = 0; i < DIRECTION_COUNT; i++) {
        struct tiny_copies *tiny = &thread->tiny[i];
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

void threads_fill(struct report *report)
{
    add_counts(report, shared_slot);
    for (unsigned i = 0; i < threads_count(); i++)
        add_counts(report, &slots[i]);
}
