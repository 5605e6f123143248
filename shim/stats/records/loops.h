/* Gives each loop over a DataLoader its own time, and the GPU's work in that time.
 *
 * From one batch to the next, time is the loop's, unless another loader's loop runs in between, as
 * validation does. Loaders that take turns, as under zip(), each have the whole step.
 *
 * A `struct loop` and its totals are used under LOCK_LOADERS. The rest is the thread's own, or
 * atomic. */
#ifndef FEEDSHIM_STATS_RECORDS_LOOPS_H
#define FEEDSHIM_STATS_RECORDS_LOOPS_H

#include "report/model.h"

#define LOOP_KEPT_STEPS 512

/* shim/dataloader/hooks.py passes these numbers. */
enum wait_kind {
    WAIT_WITHIN_EPOCH,
    WAIT_EPOCH_START, /* iter(), and the first next() */
    WAIT_ABANDONED,   /* for the workers of an iterator that was dropped before its end */
};

/* All count from the start of the process. The sampler winds the last three. */
struct loop_clocks {
    uint64_t wall_ns, gpu_ns, copy_idle_ns, launches;
};

/* One iter() or next() that has ended. */
struct loop_wait {
    enum wait_kind kind;
    bool has_batch;
    bool is_nested; /* inside another loader's fetch */
    struct loop_clocks start, end;
};

struct loop_step {
    uint64_t batch; /* how many had come when it ended */
    uint64_t length_ns;
};

/* Zeroed at first. */
struct loop {
    const void *working_thread; /* that has the latest batch; NULL between epochs */
    struct loop_clocks given;   /* when it came, less that thread's time in single loops */
    uint64_t epoch_batches, earlier_epoch_batches;
    uint64_t loop_at_batch_ns;
    uint64_t last_end_wait_ns;               /* of the latest epoch, until another starts */
    struct loop_step steps[LOOP_KEPT_STEPS]; /* an even random sample of them all */
};

/* For the sampler: what the GPUs did since the last call. Times are their mean. */
void loops_wind(uint64_t gpu_ns, uint64_t copy_idle_ns, uint64_t launches);
struct loop_clocks loops_read_clocks(uint64_t now_ns);

void loop_add_wait(struct loop *loop, struct report_loader *totals, const struct loop_wait *wait);

/* Sets the median and p95 of the steps after the first `batches_before`. */
void loop_fill_steps(const struct loop *loop, struct report_loader *entry, uint64_t batches_before);

#endif
