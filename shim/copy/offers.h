/* An offer is the large tensors of one DataLoader batch, which the layer expects the loop to
 * upload. It keeps their memory alive until it withdraws the offer. Before the hand-over, only code
 * that unpickles, pins or returns the batch can reach them. If that queues work, or the program's
 * own code sees pinned tensors, the layer makes no offer or no hand-over. So no work that was
 * queued earlier can write them.
 *
 * From the hand-over until the program next queues work that could write host memory, an upload
 * from such a range may be read at once; a pinned one only on an idle stream (plan.c). If it has
 * gone ahead to the device pool (ahead.h), and no CPU has touched it since, it is copied from
 * there.
 *
 * Any thread. LOCK_OFFERS guards every offer, and is held across driver calls that queue work. */
#ifndef FEEDSHIM_COPY_OFFERS_H
#define FEEDSHIM_COPY_OFFERS_H

#include <stdatomic.h>

#include "common/lock.h"
#include "common/relaxed.h"
#include "common/thread.h"
#include "copy/pools/device_pool.h"
#include "copy/request.h"

#define OFFER_RANGES 64

struct offer {
    struct offer *next;
    enum {
        OFFER_WAITING,
        OFFER_WANTED,    /* it is the loop's next batch */
        OFFER_UPLOADING, /* one thread has it, without the lock */
        OFFER_UPLOADED,
    } state;
    uint64_t tag; /* of its blocks in the device pool */
    bool is_pinned;
    uint64_t sharings; /* offers_sharings when it was made */
    bool is_refilled;  /* through an alias, for another batch */
    size_t range_count;
    struct offer_range {
        uint64_t start;
        size_t bytes;
        const char *alias;    /* NULL: it cannot go ahead. A pinned range's is never followed */
        size_t end_in_blocks; /* or 0: it is not there */
    } ranges[OFFER_RANGES];

    uint64_t period, faults; /* offers_period and the process's page faults, at the hand-over */
    CUcontext target;        /* where it is likely to be uploaded */
    CUcontext next_target;   /* where the next batch should go ahead, or NULL */
    struct context *context; /* a reference, while it has blocks */
    size_t uploaded_bytes, used_bytes;
    bool was_asked_for, was_in_doubt;
    bool was_behind_work; /* it is pinned, and its first upload found the legacy stream busy */
    bool has_missed; /* for bytes that went ahead, the stream stayed busy or the proof failed */
    struct device_block *blocks[DEVICE_POOL_MAX_BLOCKS];
};

extern struct lock offers_lock;
extern struct offer *offers;
/* Odd from a hand-over until the program queues work. */
extern _Atomic uint64_t offers_period;
/* Goes up with each fork, and when a batch is sent on: another process's writes cannot be seen. */
extern _Atomic uint64_t offers_sharings;
/* How many calls this thread has made that queue work. */
extern THREAD_LOCAL uint64_t offers_threads_work;

/* For every hook of a call that may make the GPU write host memory. */
static inline void offers_note_work(void)
{
    offers_threads_work++;
    uint64_t period = relaxed_load(&offers_period);
    if (period & 1)
        atomic_compare_exchange_strong(&offers_period, &period, period + 1);
}

/* An upload writes host memory only if its destination is a pinned batch's device address. */
void offers_check_destination(uint64_t address);
static inline void offers_note_upload(uint64_t destination)
{
    offers_threads_work++;
    if (relaxed_load(&offers_period) & 1)
        offers_check_destination(destination);
}

/* Under the lock: whether the memory is still this batch's, and no other process's. */
bool offers_is_private(const struct offer *offer);
/* Under the lock: lets the device pool use the offer's blocks again. */
void offers_release_blocks(struct offer *offer);

/* For plan.c. Whether this upload's source is part of a batch that has just been handed over. */
bool offers_cover(const struct transfer *transfer);
/* Whether the source has gone ahead to the upload's context, and no earlier upload of its batch has
 * found its stream still busy or failed its proof. */
bool offers_is_worth_a_wait(const struct transfer *transfer);
/* The tag of an offer that has those very bytes in the context's device pool, or 0. */
uint64_t offers_prove(const struct transfer *transfer, bool is_stream_busy);
/* Queues the copies from there. CUDA_ERROR_NOT_READY if the blocks have been given back since. */
CUresult offers_deliver(const struct transfer *transfer, uint64_t tag);

#endif
