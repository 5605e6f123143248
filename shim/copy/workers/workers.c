#include "copy/workers/workers.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/thread.h"
#include "driver/own_calls.h"

#define SPIN_NS (100 * NS_PER_US)

static void copy_item(const struct job *job, size_t item)
{
    char *slot = job->ring + item % job->slots * job->item_size;
    size_t begin = item * job->item_size;
    size_t bytes = min_u64(job->item_size, job->bytes - begin);
    for (size_t done = 0; done < bytes;) {
        size_t offset = job->start + begin + done;
        size_t run = min_u64(bytes - done, layout_run(&job->host, offset));
        char *host = as_pointer(layout_address(&job->host, offset));
        if (job->direction == DIRECTION_UPLOAD)
            job->move(slot + done, host, run);
        else
            job->move(host, slot + done, run);
        done += run;
    }
    move_fence();
}

/* `last_job` is a worker's note of the job that it last took part in; NULL for the leader. */
static bool copy_next(struct crew *crew, uint64_t *last_job)
{
    uint_fast64_t ticket = crew->next_ticket;
    do {
        if (ticket >= crew->open_tickets)
            return false;
    } while (!atomic_compare_exchange_weak(&crew->next_ticket, &ticket, ticket + 1));

    if (last_job && *last_job != crew->first_ticket) {
        *last_job = crew->first_ticket;
        crew->joined++;
    }
    size_t item = ticket - crew->first_ticket;
    copy_item(&crew->job, item);
    atomic_store_explicit(&crew->finished[item % crew->job.slots], ticket + 1,
                          memory_order_release);
    return true;
}

bool crew_help(struct crew *crew)
{
    return copy_next(crew, NULL);
}

/* A missed wake-up costs only speed: the leader copies what nobody else does. */
static void wake_some(struct crew *crew)
{
    int sleepers = crew->sleepers;
    int missing = (int)crew->job.helpers - (crew->size - sleepers);
    if (missing <= 0 || sleepers <= 0)
        return;
    crew->bell++;
    long woken = syscall(SYS_futex, &crew->bell, FUTEX_WAKE_PRIVATE, missing, NULL, NULL, 0);
    if (woken > 0)
        crew->sleepers -=
            (int)woken; /* on their behalf, so as not to wake more while they get up */
}

static void sleep_until_woken(struct crew *crew)
{
    unsigned bell = crew->bell;
    crew->sleepers++;
    if (crew->next_ticket < crew->open_tickets ||
        syscall(SYS_futex, &crew->bell, FUTEX_WAIT_PRIVATE, bell, NULL, NULL, 0) != 0)
        crew->sleepers--;
}

static bool spin_for_work(struct crew *crew)
{
    uint64_t deadline = clock_now_ns() + SPIN_NS;
    while (crew->next_ticket >= crew->open_tickets) {
        if (clock_now_ns() > deadline)
            return false;
        for (int i = 0; i < 8; i++)
            cpu_relax();
    }
    return true;
}

static void *work(void *argument)
{
    struct crew *crew = argument;
    if (crew->is_confined)
        sched_setaffinity(0, sizeof crew->cpus, &crew->cpus);
    struct seat seat = seat_take(&crew->seating);
    for (uint64_t last_job = UINT64_MAX;;) {
        if (copy_next(crew, &last_job) || spin_for_work(crew))
            continue;
        seat_before_sleep(&seat);
        sleep_until_woken(crew);
        seat_after_sleep(&seat);
    }
    return NULL;
}

unsigned crew_hire(struct crew *crew, unsigned count, const cpu_set_t *cpus)
{
    seating_note_leader(&crew->seating);
    crew->is_confined = cpus != NULL;
    if (cpus)
        crew->cpus = *cpus;
    unsigned hired = 0;
    while (hired < count && thread_start("feedshim-copy", work, crew))
        hired++;
    crew->size = (int)hired;
    return hired;
}

void crew_begin(struct crew *crew, const struct job *job)
{
    crew->job = *job;
    crew->first_ticket = crew->next_ticket;
    crew->joined = 0;
    seating_note_leader(&crew->seating);
}

void crew_open(struct crew *crew, size_t count)
{
    crew->open_tickets = crew->first_ticket + count;
    wake_some(crew);
}

bool crew_has_finished(const struct crew *crew, size_t item)
{
    return crew->finished[item % crew->job.slots] > crew->first_ticket + item;
}

void crew_end(struct crew *crew, size_t unfinished)
{
    size_t claimed = atomic_exchange(&crew->next_ticket, crew->open_tickets) - crew->first_ticket;
    for (size_t item = unfinished; item < claimed; item++)
        while (!crew_has_finished(crew, item))
            thread_nap();
}
