/* Times a DataLoader's fetch, on the thread that runs it: the loop's, or a worker's. No lock, so it
 * also works in a forked child. */
#ifndef FEEDSHIM_STATS_RECORDS_FETCH_TIMER_H
#define FEEDSHIM_STATS_RECORDS_FETCH_TIMER_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* shim/dataloader/measure.py has the same members. */
struct fetch_cost {
    uint64_t wall_ns;
    uint64_t cpu_ns;
    uint64_t no_core_ns;    /* ready to run, but every core was taken */
    uint64_t helper_cpu_ns; /* the part of cpu_ns that the process's other threads spent */
};

/* For one loader; zeroed at first. Threads that share one only blur its estimates. */
struct fetch_timer {
    _Atomic uint64_t due_ns, clock_all_until_ns;
    _Atomic double cpu_share; /* of the latest short fetch that was clocked */
    atomic_bool watches_helpers;
};

/* If a fetch is not clocked, its CPU times are the thread's last readings before it. */
struct fetch_start {
    uint64_t wall_ns, thread_ns, process_ns;
    bool is_clocked;
};

struct fetch_start fetch_timer_start(struct fetch_timer *timer);
/* In the training process, other threads have work of their own. So their CPU time counts only for
 * as long as the fetching thread slept. */
struct fetch_cost fetch_timer_stop(struct fetch_timer *timer, const struct fetch_start *start,
                                   uint64_t now_ns);
/* In place of fetch_timer_stop, if the thread only waited for a worker. */
void fetch_timer_drop(struct fetch_timer *timer, const struct fetch_start *start);

/* For the one thread of a worker process that fetches. All its threads work for the fetch, but
 * for the one that sends the batches off, which says so. */
void fetch_timer_note_sending_thread(void);
void fetch_timer_start_in_worker(void);
void fetch_timer_stop_in_worker(struct fetch_cost *cost);

#endif
