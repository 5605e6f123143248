#include "copy/workers/workers.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/invariant.h"
#include "common/thread.h"

/* Waking halted CPUs costs a copy 0.1 to 0.3 ms, whether they are woken at once or as a tree. But a
 * longer spin would burn CPU between copies. */
#define SPIN_NS (100 * NS_PER_US)

/* Claims and does one open item, if there is one. `last_job` holds the first ticket of the lane's
 * last job that this worker took part in; it is NULL for the leader. */
static bool do_next(struct lane *lane, uint64_t *last_job)
{
    uint_fast64_t ticket = lane->next_ticket;
    do {
        if (ticket >= lane->open_tickets)
            return false;
    } while (!atomic_compare_exchange_weak(&lane->next_ticket, &ticket, ticket + 1));

    if (last_job && *last_job != lane->first_ticket) {
        *last_job = lane->first_ticket;
        lane->joined++;
    }
    size_t item = ticket - lane->first_ticket;
    if (!job_do_item(&lane->job, item))
        lane->is_refused = true;
    atomic_store_explicit(&lane->finished[item % lane->job.slots], ticket + 1,
                          memory_order_release);
    return true;
}

static bool has_work(const struct workers *workers)
{
    for (const struct lane *lane = workers->lanes; lane < workers->lanes + LANE_COUNT; lane++)
        if (lane->next_ticket < lane->open_tickets)
            return true;
    return false;
}

/* A missed wake-up costs only speed: a leader copies what nobody else does. */
static void wake_some(struct workers *workers)
{
    int sleepers = workers->sleepers;
    int missing = workers->wanted - (workers->size - sleepers);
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
    if (has_work(workers) ||
        syscall(SYS_futex, &workers->wake_count, FUTEX_WAIT_PRIVATE, seen, NULL, NULL, 0) != 0)
        workers->sleepers--;
}

static bool spin_for_work(struct workers *workers)
{
    uint64_t deadline = clock_now_ns() + SPIN_NS;
    while (!has_work(workers)) {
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
    uint64_t last_jobs[LANE_COUNT];
    for (size_t i = 0; i < LANE_COUNT; i++)
        last_jobs[i] = UINT64_MAX;
    for (;;) {
        size_t lane = 0;
        while (lane < LANE_COUNT && !do_next(&workers->lanes[lane], &last_jobs[lane]))
            lane++;
        if (lane < LANE_COUNT || spin_for_work(workers))
            continue;
        affinity_before_sleep(&affinity);
        sleep_until_woken(workers);
        affinity_after_sleep(&affinity);
    }
    return NULL;
}

void workers_init(struct workers *workers)
{
    for (size_t i = 0; i < LANE_COUNT; i++)
        workers->lanes[i].workers = workers;
}

unsigned workers_start(struct workers *workers, unsigned count, const cpu_set_t *cpus)
{
    affinity_note_leader(&workers->placement);
    while (workers->size < (int)count && thread_start_on(cpus, "feedshim-copy", work, workers))
        workers->size++;
    return (unsigned)workers->size;
}

struct lane *workers_take_host_lane(struct workers *workers)
{
    for (size_t i = LANE_FIRST_HOST; i < LANE_COUNT; i++)
        if (!atomic_exchange(&workers->lanes[i].is_held, true))
            return &workers->lanes[i];
    return NULL;
}

void workers_release_host_lane(struct lane *lane)
{
    lane->is_held = false;
}

void lane_begin(struct lane *lane, const struct job *job)
{
    INVARIANT(lane->next_ticket == lane->open_tickets); /* the last job has ended */
    INVARIANT(job->item_size > 0 && job->slots > 0 && job->slots <= WORKERS_MAX_SLOTS);
    lane->job = *job;
    lane->first_ticket = lane->next_ticket;
    lane->joined = 0;
    lane->is_refused = false;
    lane->workers->wanted += (int)job->helpers;
    affinity_note_leader(&lane->workers->placement);
}

void lane_open(struct lane *lane, size_t count)
{
    INVARIANT(lane->first_ticket + count >= lane->open_tickets);
    lane->open_tickets = lane->first_ticket + count;
    wake_some(lane->workers);
}

bool lane_help(struct lane *lane)
{
    return do_next(lane, NULL);
}

bool lane_has_finished(const struct lane *lane, size_t item)
{
    return lane->finished[item % lane->job.slots] > lane->first_ticket + item;
}

void lane_end(struct lane *lane, size_t unfinished)
{
    size_t claimed = atomic_exchange(&lane->next_ticket, lane->open_tickets) - lane->first_ticket;
    lane->workers->wanted -= (int)lane->job.helpers;
    uint64_t spin_until_ns = unfinished < claimed ? clock_now_ns() + SPIN_NS : 0;
    for (size_t item = unfinished; item < claimed; item++) {
        while (!lane_has_finished(lane, item)) {
            if (clock_now_ns() < spin_until_ns)
                cpu_relax();
            else
                thread_nap();
        }
    }
}

uint64_t lane_run(struct lane *lane, const struct job *job)
{
    lane_begin(lane, job);
    lane_open(lane, job->slots);
    uint64_t start_ns = clock_now_ns();
    size_t own_items = 0;
    while (!lane->is_refused && lane_help(lane))
        own_items++;
    uint64_t own_ns = clock_now_ns() - start_ns;
    lane_end(lane, 0);
    return own_items ? own_ns * job->slots / own_items : 0;
}
