/* Counts each copy that is not tiny, and splits its call into the wait for the stream's earlier
 * work and the transfer itself. Runs on the copying thread, and has no lock of its own. */
#include "stats/stats.h"

#include "common/clock.h"
#include "common/numbers.h"
#include "stats/records/event_pairs.h"
#include "stats/records/model_load.h"
#include "stats/records/trace.h"
#include "stats/sites/charge.h"

/* Below this size two events would cost a noticeable part of the copy. */
#define PAIR_MIN_BYTES MIB
/* This long after the device's last kernel, a busy stream cannot be mistaken for computing, so a
 * copy needs no event pair. */
#define PAIR_QUIET_NS NS_PER_S

static enum activity activity_of(const struct stats_copy *copy)
{
    return activity_of_copy(copy->direction, report_copy_class(copy->reason));
}

static bool outlasts_call(const struct stats_copy *copy)
{
    return copy->is_async && copy->reason == PASS_PINNED;
}

/* With no event pair, the sampler takes a busy stream for copying until twice the likely time. */
static void mark_unpaired_copy(struct stats_copy *copy, uint64_t now_ns)
{
    enum activity activity = activity_of(copy);
    uint64_t until_ns = relaxed_load(&copy->watched->unpaired_copy_until_ns);
    if (until_ns < now_ns || !outlasts_call(copy))
        until_ns = now_ns;
    relaxed_store(&copy->watched->unpaired_copy, activity);
    relaxed_store(&copy->watched->unpaired_copy_until_ns,
                  until_ns + 2 * counters_likely_transfer_ns(activity, copy->bytes));
}

static void watch(struct stats_copy *copy, uint64_t now_ns)
{
    struct device *device = copy->watched->device;
    copy->launches_before = relaxed_load(&copy->watched->launched);
    copy->behind_work = device_may_be_computing(device);
    bool computed_lately =
        copy->behind_work || now_ns < relaxed_load(&device->last_computing_ns) + PAIR_QUIET_NS;
    /* An event pair starts with a cuStreamQuery, which would only slow a PASS_NO_GAIN copy. */
    bool is_worth_asking = copy->reason == PASS_NO_GAIN ? copy->behind_work : computed_lately;
    if (copy->bytes >= PAIR_MIN_BYTES && is_worth_asking)
        copy->pair = event_pairs_open(copy->watched, activity_of(copy), outlasts_call(copy));
    if (copy->pair)
        copy->behind_work = event_pairs_is_behind_work(copy->pair);
    else
        mark_unpaired_copy(copy, now_ns);
}

void stats_copy_begin(struct stats_copy *copy)
{
    uint64_t now_ns = copy->start_ns = clock_now_ns();
    /* Do not add the stream yet: the handle may be bad, until the driver accepts the copy. */
    if (devices_first_launch_ns()) {
        copy->behind_work = true;
        copy->watched = streams_find(copy->stream);
        if (copy->watched)
            watch(copy, now_ns);
    }
    enum activity activity = activity_of(copy);
    threads_enter_call(threads_self(), activity, now_ns,
                       copy->behind_work ? counters_likely_transfer_ns(activity, copy->bytes)
                                         : UINT64_MAX);
}

static struct copy_timing split_call(const struct stats_copy *copy, uint64_t call_ns)
{
    struct copy_timing timing = {TIMING_FINAL, copy->bytes, call_ns, call_ns};
    if (outlasts_call(copy)) {
        timing.kind = TIMING_MISSING;
    } else if (copy->reason == PASS_NONE) {
        timing.transfer_ns -= min_u64(copy->queue_wait_ns, call_ns);
    } else if (copy->behind_work) {
        uint64_t likely_ns = counters_likely_transfer_ns(activity_of(copy), copy->bytes);
        timing.kind = TIMING_ESTIMATED;
        if (call_ns > 2 * likely_ns)
            timing.transfer_ns = likely_ns;
    }
    return timing;
}

static void count(const struct stats_copy *copy, struct copy_timing timing)
{
    enum activity activity = activity_of(copy);
    uint64_t queue_wait_ns = timing.call_ns - timing.transfer_ns;
    counters_copy(copy->direction, copy->reason, copy->bytes);
    if (timing.kind != TIMING_MISSING)
        counters_copy_time(activity, copy->bytes, timing.transfer_ns, queue_wait_ns);
    if (timing.kind == TIMING_FINAL)
        counters_learn_rate(activity, copy->bytes, timing.transfer_ns);
    trace_call(activity, copy->start_ns, timing.call_ns, copy->bytes, queue_wait_ns);
}

static void note_on_stream(struct stats_copy *copy, uint64_t now_ns)
{
    if (copy->watched) {
        if (!copy->is_async)
            relaxed_store(&copy->watched->finished, copy->launches_before);
    } else if (devices_first_launch_ns() && (copy->watched = streams_add(copy->stream))) {
        mark_unpaired_copy(copy, now_ns);
    }
    if (copy->watched)
        relaxed_add(&copy->watched->device->copies, 1);
}

void stats_copy_end(struct stats_copy *copy, CUresult result)
{
    uint64_t now_ns = clock_now_ns();
    bool succeeded = result == CUDA_SUCCESS;
    struct copy_timing timing = {0};
    if (succeeded) {
        timing = split_call(copy, now_ns - copy->start_ns);
        count(copy, timing);
        note_on_stream(copy, now_ns);
        model_load_note_copy(copy->direction, copy->bytes, copy->start_ns, now_ns);
    }
    if (copy->pair) {
        bool still_queued = succeeded && copy->is_async &&
                            (copy->direction == DIRECTION_UPLOAD || outlasts_call(copy));
        event_pairs_close(copy->pair, activity_of(copy), still_queued, timing);
    }
    struct program_thread *self = threads_self();
    enum activity planned = relaxed_load(&self->call);
    relaxed_store(&self->call, ACTIVITY_NONE);
    if (!activity_is_small_copy(planned) && !copy->behind_work) {
        relaxed_store(&self->latest_copy, planned);
        atomic_fetch_add(&self->copying_ns, now_ns - copy->start_ns);
    }
    charge_at_call_end(self, planned);
}
