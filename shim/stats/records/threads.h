/* The program's threads that call CUDA: the hooked call that each is in, and its counts. A thread
 * claims a slot at its first call and frees it when it ends. It writes its own slot, and the
 * sampler and the snapshot read all; no lock. */
#ifndef FEEDSHIM_STATS_RECORDS_THREADS_H
#define FEEDSHIM_STATS_RECORDS_THREADS_H

#include <pthread.h>
#include <sys/types.h>

#include "common/relaxed.h"
#include "common/thread.h"
#include "stats/records/activity.h"

#define THREADS_MAX 256

/* Sampled time whose call site is not known yet, split by whether the GPU was idle or busy. */
struct unplaced_time {
    _Atomic uint64_t idle_ns;
    _Atomic uint64_t busy_ns;
};

struct tiny_copies {
    _Atomic uint64_t count, bytes, transfer_ns, queue_wait_ns;
};

struct program_thread {
    /* Written by the thread itself, and laid out so that a frequent call touches two cache lines.
     * The counts are those of every thread that has held the slot. */
    _Alignas(128) _Atomic enum activity call;
    atomic_uint devices;        /* a bit for each that it has launched on */
    atomic_uint due_activities; /* a bit for each entry of `unplaced` that needs a call site */
    bool counts_alone;          /* the slot is not shared, and no trace is kept */
    atomic_bool is_in_memcpy;   /* to or from pinned memory (host_copies.h) */
    _Atomic uint64_t call_start_ns;
    _Atomic uint64_t call_own_ns; /* its likely length, less any wait for the GPU's earlier work */
    _Atomic uint64_t launches;
    uint64_t launches_waited_for;
    _Atomic uint64_t syncs, sync_ns;
    struct tiny_copies tiny[DIRECTION_COUNT];
    _Atomic pid_t tid; /* 0: the slot is free */
    _Atomic clockid_t cpu_clock;
    _Atomic pthread_t handle;
    /* Its finished calls for large copies that had no kernels to wait for, and the latest. */
    _Atomic uint64_t copying_ns;
    _Atomic enum activity latest_copy;
    /* Valid while is_in_memcpy. Past the deadline, the memcpy is taken to have been abandoned. */
    _Atomic enum activity memcpy_activity;
    _Atomic uint64_t memcpy_start_ns, memcpy_deadline_ns;

    struct unplaced_time unplaced[ACTIVITY_COUNT];

    /* The sampler's own. */
    uint64_t seen_launches;
    uint64_t last_launch_ns;
    uint64_t cpu_ns, cpu_read_at_ns;
    bool was_launching; /* at launch_probe.c's latest look */
};

extern THREAD_LOCAL struct program_thread *threads_own_slot;

void threads_start(bool is_traced);
struct program_thread *threads_claim_slot(void);

/* Never NULL: threads beyond THREADS_MAX share a slot that is not sampled. */
static inline struct program_thread *threads_self(void)
{
    return threads_own_slot ? threads_own_slot : threads_claim_slot();
}

static inline void threads_enter_call(struct program_thread *self, enum activity call,
                                      uint64_t start_ns, uint64_t own_ns)
{
    relaxed_store(&self->call_start_ns, start_ns);
    relaxed_store(&self->call_own_ns, own_ns);
    atomic_store_explicit(&self->call, call, memory_order_release);
}

/* 0 if the thread has ended. */
uint64_t threads_cpu_ns(struct program_thread *thread);

/* Slots up to threads_count() have been used; some may be free again. */
unsigned threads_count(void);
struct program_thread *threads_at(unsigned index);
unsigned threads_index(const struct program_thread *thread);

/* The latest thread to end after it had launched kernels. */
struct ended_launcher {
    pid_t tid; /* 0: none has */
    uint64_t at_ns;
};
struct ended_launcher threads_ended_launcher(void);

/* For the sampler: a stand-in slot for a thread that has not called CUDA yet. When it does, it
 * takes over the running time that is unplaced there. */
struct program_thread *threads_newcomer(pid_t tid);

/* Adds what the threads have counted for themselves. */
void threads_fill(struct report *report);

#endif
