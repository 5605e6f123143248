#include "copy/workers/workers.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/invariant.h"
#include "common/thread.h"
#include "copy/workers/pages.h"

#define SPIN_NS (100 * NS_PER_US)

static bool copy_item(const struct job *job, size_t item)
{
    char *slot = job->ring + item % job->slots * job->item_size;
    size_t begin = item * job->item_size;
    INVARIANT(begin < job->bytes);
    size_t bytes = min_u64(job->item_size, job->bytes - begin);
    enum access access = job->direction == DIRECTION_UPLOAD ? ACCESS_READ : ACCESS_WRITE;
    size_t done = 0;
    while (done < bytes) {
        size_t offset = job->start + begin + done;
        size_t run = min_u64(bytes - done, layout_run(&job->host, offset));
        char *host = as_pointer(layout_address(&job->host, offset));
        if (job->checks_pages && !pages_fault_in(host, run, access))
            break;
        if (access == ACCESS_READ)
            job->move(slot + done, host, run);
        else
            job->move(host, slot + done, run);
        done += run;
    }
    memcpy_fence();
    return done == bytes;
}

/* Claims and copies one open item, if there is one. `last_job` holds the first ticket of the last
 * job that this worker took part in; it is NULL for the leader. */
static bool copy_next(struct workers *workers, uint64_t *last_job)
{
    uint_fast64_t ticket = workers->next_ticket;
    do {
        if (ticket >= workers->open_tickets)
            return false;
    } while (!atomic_compare_exchange_weak(&workers->next_ticket, &ticket, ticket + 1));

    if (last_job && *last_job != workers->first_ticket) {
        *last_job = workers->first_ticket;
        workers->joined++;
    }
    size_t item = ticket - workers->first_ticket;
    if (!copy_item(&workers->job, item))
        workers->is_refused = true;
    atomic_store_explicit(&workers->finished[item % workers->job.slots], ticket + 1,
                          memory_order_release);
    return true;
}

bool workers_help(struct workers *workers)
{
    return copy_next(workers, NULL);
}

/* A missed wake-up costs only speed: the leader copies what nobody else does. */
static void wake_some(struct workers *workers)
{
    int sleepers = workers->sleepers;
    int missing = (int)workers->job.helpers - (workers->size - sleepers);
    if (missing <= 0 || sleepers <= 0)
        return;
    workers->wake_count++;
    long woken =
        syscall(SYS_futex, &workers->wake_count, FUTEX_WAKE_PRIVATE, missing, NULL, NULL, 0);
    /* Counted here and not by the woken, so that the next call does not wake more meanwhile. */
    if (woken > 0)
        workers->sleepers -= (int)woken;
}

static void sleep_until_woken(struct workers *workers)
{
    unsigned seen = workers->wake_count;
    workers->sleepers++;
    if (workers->next_ticket < workers->open_tickets ||
        syscall(SYS_futex, &workers->wake_count, FUTEX_WAIT_PRIVATE, seen, NULL, NULL, 0) != 0)
        workers->sleepers--;
}

static bool spin_for_work(struct workers *workers)
{
    uint64_t deadline = clock_now_ns() + SPIN_NS;
    while (workers->next_ticket >= workers->open_tickets) {
        if (clock_now_ns() > deadline)
            return false;
        for (int i = 0; i < 8; i++)
            cpu_relax();
    }
    return true;
}

static void *work(void *argument)
{
    struct workers *workers = argument;
    struct affinity affinity = affinity_init(&workers->placement);
    for (uint64_t last_job = UINT64_MAX;;) {
        if (copy_next(workers, &last_job) || spin_for_work(workers))
            continue;
        affinity_before_sleep(&affinity);
        sleep_until_woken(workers);
        affinity_after_sleep(&affinity);
    }
    return NULL;
}

unsigned workers_start(struct workers *workers, unsigned count, const cpu_set_t *cpus)
{
    affinity_note_leader(&workers->placement);
    unsigned started = (unsigned)workers->size;
    while (started < count && thread_start_on(cpus, "feedshim-copy", work, workers))
        started++;
    workers->size = (int)started;
    return started;
}

void workers_begin(struct workers *workers, const struct job *job)
{
    INVARIANT(workers->next_ticket == workers->open_tickets); /* the last job has ended */
    INVARIANT(job->item_size > 0 && job->slots > 0 && job->slots <= WORKERS_MAX_SLOTS);
    workers->job = *job;
    workers->first_ticket = workers->next_ticket;
    workers->joined = 0;
    workers->is_refused = false;
    affinity_note_leader(&workers->placement);
}

void workers_open(struct workers *workers, size_t count)
{
    INVARIANT(workers->first_ticket + count >= workers->open_tickets);
    workers->open_tickets = workers->first_ticket + count;
    wake_some(workers);
}

bool workers_has_finished(const struct workers *workers, size_t item)
{
    return workers->finished[item % workers->job.slots] > workers->first_ticket + item;
}

void workers_end(struct workers *workers, size_t unfinished)
{
    size_t claimed =
        atomic_exchange(&workers->next_ticket, workers->open_tickets) - workers->first_ticket;
    for (size_t item = unfinished; item < claimed; item++)
        while (!workers_has_finished(workers, item))
            thread_nap();
}
