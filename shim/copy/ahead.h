/* Uploads a DataLoader's next batch to the device pool, on the side stream, while the loop waits
 * for this step's kernels, as in `loss.item()`. The waiting thread does it. Any earlier, the copy
 * workers would slow the loop's launches by about as much as the upload saves. A pinned loop that
 * never waits can be given such a wait, in ahead_catch_up.
 *
 * Any thread. These take LOCK_OFFERS, keep errno, and do nothing in a forked child. offers.h says
 * what an offer is. */
#ifndef FEEDSHIM_COPY_AHEAD_H
#define FEEDSHIM_COPY_AHEAD_H

#include "copy/offers.h"

/* For the hooks, around a call that may wait for the GPU. The first may make the upload. */
struct ahead_wait {
    unsigned number;   /* within its step */
    uint64_t start_ns; /* 0: no batch has been handed over */
};
struct ahead_wait ahead_wait_begin(void);
void ahead_wait_end(struct ahead_wait wait);

/* The rest is for the layer's Python. */

/* Whether the options allow offers. */
bool ahead_is_on(void);

/* As host_copy, into pinned memory that may be offered. */
void ahead_fill(void *to, const void *from, size_t bytes);

/* Goes up with each call of this thread's that queues work. */
uint64_t ahead_count_work(void);

/* `ranges` has `count` pairs of an address and a size. Those that are not pinned must be shared
 * mappings that no other process uses. Sets `*handle`, unless none is worth an offer. */
void ahead_offer(struct offer **handle, const uint64_t *ranges, size_t count, bool is_pinned);
/* It is the loop's next batch, and likely to go to this context. Another thread may be withdrawing
 * it. */
void ahead_want(struct offer *const *handle, CUcontext target);
/* Makes the wait that a loop without `loss.item()` lacks: sends this pinned batch ahead to
 * `target`, which must be the current context, and waits for the legacy stream. False if it could
 * not, or gave up. Call before the hand-over, without the GIL. */
bool ahead_catch_up(struct offer *const *handle, CUcontext target);
/* Just before the program can reach it. */
void ahead_hand_over(struct offer *offer);
/* What became of most of the bytes that went ahead. ahead.py has the same numbers. */
enum ahead_outcome {
    AHEAD_NONE,
    AHEAD_USED,
    AHEAD_IN_DOUBT,
    AHEAD_WASTED,
};
/* Frees the offer, if any, and clears the handle. `next_target` is where the next batch should go,
 * or NULL; with `was_behind_work`, only by ahead_catch_up. Call without the GIL: it waits for an
 * upload that is under way. */
enum ahead_outcome ahead_withdraw(struct offer **handle, CUcontext *next_target,
                                  bool *was_behind_work);

#endif
