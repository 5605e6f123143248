#include "stats/records/threads.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

THREAD_LOCAL struct program_thread *threads_own_slot;

static struct program_thread slots[THREADS_MAX + 1];
static struct program_thread *const shared_slot = &slots[THREADS_MAX];
static atomic_uint used;
static pthread_key_t exit_key;
static bool have_exit_key, slots_count_alone;
static pid_t main_tid;

static void free_slot(void *slot)
{
    struct program_thread *thread = slot;
    /* Another pthread key's destructor may still call CUDA on this thread. */
    threads_own_slot = shared_slot;
    relaxed_store(&thread->call, ACTIVITY_NONE);
    relaxed_store(&thread->devices, 0);
    atomic_store(&thread->tid, 0);
}

void threads_start(bool is_traced)
{
    slots_count_alone = !is_traced;
    main_tid = getpid();
    have_exit_key = pthread_key_create(&exit_key, free_slot) == 0;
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

bool threads_is_main(const struct program_thread *thread)
{
    return relaxed_load(&thread->tid) == main_tid;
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
