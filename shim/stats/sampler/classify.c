#include "stats/sampler/classify.h"

#include "common/clock.h"
#include "common/lock.h"
#include "common/numbers.h"
#include "common/text.h"
#include "stats/records/backlog.h"
#include "stats/records/loaders.h"
#include "stats/records/trace.h"
#include "stats/sampler/timeline.h"
#include "stats/sites/charge.h"
#include "stats/sites/table.h"

/* A cuStreamQuery this slow was held back by a call of the program's that had the driver's lock. */
#define HELD_BACK_NS (300 * NS_PER_US)
/* The driver's launch queue is finite, so a thread can get only so far ahead of its GPU. */
#define LONGEST_LEAD_NS (250 * NS_PER_MS)
/* When launches are this close, cuStreamQuery cannot see the gaps between their kernels. If no
 * backlog builds up, each kernel is taken to last TINY_KERNEL_NS and the rest is idle. */
#define RAPID_LAUNCH_NS (10 * NS_PER_US)
#define TINY_KERNEL_NS (2 * NS_PER_US)
#define STEADY_SAMPLES 32
/* Samples this far apart mean that the process was stopped, and the last says nothing of the time
 * between. The sampler's own naps last at most 150 ms. */
#define STOPPED_NS (400 * NS_PER_MS)
/* Samples stand for a little more or less time than the copies that they saw. So much of the
 * difference is carried over, for later samples to cancel. */
#define COPY_SURPLUS_NS ((int64_t)(20 * NS_PER_MS))
#define PRESENT_PERIOD_NS (250 * NS_PER_MS)

struct device_history {
    /* Under the lock. */
    struct timeline timeline;
    uint64_t work;
    /* The sampler's own. */
    uint64_t until_ns; /* the time up to here is classified */
    uint64_t launches;
    uint64_t rapid_samples; /* in a row */
    uint64_t lead_ns;       /* how far ahead the host would be, had it not waited for the GPU */
    uint64_t copying_ns;    /* as of the latest sample */
    int64_t unseen_copy_ns; /* idle time in copies that no sample has stood for */
    uint64_t worked_at_ns;
    struct stretch latest;
};

static struct lock lock = LOCK_INITIALIZER(LOCK_CLASSIFY);
static struct device_history histories[REPORT_DEVICES];
static unsigned devices_in_use; /* the sampler's own */

/* Assigns the device's time from `until_ns` up to `end_ns` to `stretch`, and returns its length. */
static uint64_t assign(struct device_history *history, struct stretch stretch, uint64_t end_ns)
{
    if (end_ns <= history->until_ns)
        return 0;
    uint64_t length_ns = end_ns - history->until_ns;
    uint64_t origin_ns = devices_first_launch_ns();
    stretch.start_ns = history->until_ns - origin_ns;
    stretch.end_ns = end_ns - origin_ns;
    stretch.after_sync_ns = 0;
    if (stretch.kind == STRETCH_IDLE && activity_cause(stretch.cause) >= CAUSE_HOST_WAITING) {
        uint64_t hidden_ns = min_u64(history->lead_ns, length_ns);
        history->lead_ns -= hidden_ns;
        stretch.after_sync_ns = stretch.cause == ACTIVITY_SYNC ? length_ns : hidden_ns;
        loaders_note_idle(length_ns);
    }
    bool is_in_copy = stretch.kind == STRETCH_IDLE && activity_is_copy(stretch.cause);
    if (is_in_copy && !activity_is_small_copy(stretch.cause))
        history->unseen_copy_ns -= (int64_t)length_ns;
    loops_wind(stretch.kind == STRETCH_BUSY ? length_ns / devices_in_use : 0,
               is_in_copy ? length_ns / devices_in_use : 0, 0);
    history->until_ns = end_ns;
    history->latest = stretch;

    lock_take(&lock);
    struct report_gap gap = timeline_add(&history->timeline, &stretch);
    lock_release(&lock);
    if (gap.length_ns)
        trace_gap((unsigned)(history - histories), gap.cause, origin_ns + gap.start_ns,
                  gap.length_ns);
    return length_ns;
}

static void assign_busy(struct device_history *history, struct stretch stretch,
                        struct host_state host, uint64_t end_ns)
{
    stretch.kind = STRETCH_BUSY;
    stretch.had_work = true;
    uint64_t length_ns = assign(history, stretch, end_ns);
    if (host.activity == ACTIVITY_SYNC || activity_is_small_copy(host.activity))
        history->lead_ns = min_u64(history->lead_ns + length_ns, LONGEST_LEAD_NS);
    if (host.activity != ACTIVITY_NONE)
        charge_thread(host.thread, host.activity, 0, length_ns);
}

static void assign_idle(struct device_history *history, struct stretch stretch,
                        struct host_state host, uint64_t end_ns)
{
    if (host.activity == ACTIVITY_NONE)
        host = host_state_outside_calls(&devices[history - histories]);
    stretch.kind = STRETCH_IDLE;
    stretch.cause = host.activity;
    charge_thread(host.thread, host.activity, assign(history, stretch, end_ns), 0);
}

/* The copy threads may keep the sampler off every CPU until their copy is over, so it tends to wake
 * between copies. The calls' own clocks say how much it missed. */
static void assign_unseen_copies(struct device_history *history, struct stretch *stretch,
                                 const struct sample *sample)
{
    if (history->unseen_copy_ns <= 0 || sample->copying.latest.activity == ACTIVITY_NONE)
        return;
    uint64_t end_ns =
        min_u64(history->until_ns + (uint64_t)history->unseen_copy_ns, sample->answered_ns);
    struct stretch part = *stretch;
    part.is_sample = end_ns == sample->answered_ns;
    assign_idle(history, part, sample->copying.latest, end_ns);
    stretch->had_launch = false;
}

static void count_copying(struct device_history *history, const struct sample *sample)
{
    uint64_t more_ns = min_u64(excess_u64(sample->copying.total_ns, history->copying_ns),
                               excess_u64(sample->answered_ns, history->until_ns));
    history->copying_ns = sample->copying.total_ns;
    if (history->unseen_copy_ns < -COPY_SURPLUS_NS)
        history->unseen_copy_ns = -COPY_SURPLUS_NS;
    if (history->unseen_copy_ns > COPY_SURPLUS_NS)
        history->unseen_copy_ns = COPY_SURPLUS_NS;
    /* While kernels run, a copy's call may be waiting for them. */
    if (history->latest.kind == STRETCH_IDLE && sample->gpu.kind != GPU_COMPUTING &&
        sample->gpu.kind != GPU_UNKNOWN)
        history->unseen_copy_ns += (int64_t)more_ns;
}

/* A synchronisation does not hold the sampler's query back, as other calls may. */
static void skip_stopped_time(struct device_history *history, const struct sample *sample)
{
    uint64_t end_ns =
        sample->host.activity == ACTIVITY_SYNC ? sample->answered_ns : sample->asked_ns;
    if (end_ns > history->until_ns + STOPPED_NS)
        assign(history, (struct stretch){.kind = STRETCH_UNMEASURED}, end_ns - NS_PER_US);
}

static bool was_held_back(const struct sample *sample)
{
    enum activity call = sample->host.activity;
    return sample->answered_ns - sample->asked_ns > HELD_BACK_NS && call != ACTIVITY_NONE &&
           call != ACTIVITY_SYNC;
}

/* A held-back cuStreamQuery describes the GPU at the end of the program's call, not when it was
 * asked. A call that ends on an idle GPU spent its last part on its own work, and the rest waiting
 * for earlier kernels. */
static void assign_held_back(struct device_history *history, struct stretch stretch,
                             const struct sample *sample)
{
    struct host_state host = sample->host;
    bool was_computing = history->latest.kind == STRETCH_BUSY || stretch.had_launch;
    struct stretch before = history->latest;
    before.kind = was_computing ? STRETCH_BUSY : before.kind;
    before.had_work = stretch.had_work || was_computing;
    before.had_launch = stretch.had_launch;
    before.is_sample = false;
    assign(history, before, host.call_start_ns);

    uint64_t own_ns = was_computing ? host.call_own_ns : UINT64_MAX;
    if (sample->gpu.kind == GPU_COMPUTING && !sample->launched_meanwhile)
        own_ns = 0;
    uint64_t own_start_ns = sample->answered_ns - min_u64(own_ns, sample->answered_ns);
    stretch.had_launch = false;
    stretch.is_sample = own_ns == 0;
    assign_busy(history, stretch, host, own_start_ns);
    stretch.is_sample = true;
    stretch.had_work |= activity_is_copy(host.activity);
    assign_idle(history, stretch, host, sample->answered_ns);
}

static void assign_launch_bound(struct device_history *history, struct stretch stretch,
                                const struct sample *sample, uint64_t launches)
{
    uint64_t kernels_end_ns = history->until_ns + launches * TINY_KERNEL_NS;
    stretch.is_sample = kernels_end_ns >= sample->answered_ns;
    assign_busy(history, stretch, sample->host, min_u64(kernels_end_ns, sample->answered_ns));
    stretch.is_sample = true;
    assign_idle(history, stretch, sample->host, sample->answered_ns);
}

static bool classify_sample(struct device_history *history, struct device *device,
                            const struct sample *sample)
{
    skip_stopped_time(history, sample);
    count_copying(history, sample);
    struct gpu_state gpu = sample->gpu;
    struct host_state host = sample->host;
    struct stretch stretch = {.had_launch = sample->launches != history->launches,
                              .had_work = sample->work != history->work || gpu.kind >= GPU_COPYING,
                              .is_sample = gpu.kind != GPU_UNKNOWN};
    uint64_t launches = sample->launches - min_u64(history->launches, sample->launches);
    bool is_rapid = history->until_ns + launches * RAPID_LAUNCH_NS > sample->answered_ns;
    bool is_launch_bound = backlog_is_absent(device, is_rapid, sample->answered_ns) &&
                           gpu.streams_with_kernels == 1 && host.activity == ACTIVITY_NONE;
    history->launches = sample->launches;
    loops_wind(0, 0, launches);
    history->rapid_samples = is_rapid ? history->rapid_samples + 1 : 0;
    /* Tiny copies are not noted on their stream, so gpu_state_read takes one for computing. */
    if (gpu.kind == GPU_COMPUTING && !gpu.streams_with_kernels &&
        activity_is_small_copy(host.activity))
        gpu = (struct gpu_state){.kind = GPU_COPYING, .copy = host.activity};
    if (stretch.had_launch || gpu.kind == GPU_COMPUTING)
        relaxed_store(&device->last_computing_ns, sample->answered_ns);
    if (gpu.kind == GPU_IDLE)
        relaxed_store(&device->finished_launches, sample->launches);

    if (gpu.kind == GPU_UNKNOWN) {
        stretch.kind = STRETCH_UNMEASURED;
        assign(history, stretch, sample->answered_ns);
    } else if (was_held_back(sample)) {
        assign_held_back(history, stretch, sample);
    } else if (gpu.kind == GPU_COMPUTING && is_launch_bound) {
        assign_launch_bound(history, stretch, sample, launches);
    } else if (gpu.kind == GPU_COMPUTING) {
        assign_busy(history, stretch, host, sample->answered_ns);
    } else {
        if (gpu.kind == GPU_COPYING)
            host = (struct host_state){gpu.copy, gpu.copier ? gpu.copier : host.thread, 0, 0};
        else if (!activity_is_copy(host.activity))
            assign_unseen_copies(history, &stretch, sample);
        assign_idle(history, stretch, host, sample->answered_ns);
    }
    lock_take(&lock);
    history->work = sample->work;
    lock_release(&lock);
    if (stretch.had_work)
        history->worked_at_ns = sample->answered_ns;
    return stretch.had_work;
}

/* Where the thread is that feeds the device which had work last. */
static void note_present(const struct sample *samples)
{
    static uint64_t noted_at_ns;
    size_t latest = 0;
    for (size_t i = 0; i < REPORT_DEVICES; i++)
        latest = histories[i].worked_at_ns > histories[latest].worked_at_ns ? i : latest;
    if (samples[latest].answered_ns < noted_at_ns + PRESENT_PERIOD_NS)
        return;
    noted_at_ns = samples[latest].answered_ns;
    struct host_state host = host_state_call(&devices[latest]);
    if (host.activity == ACTIVITY_NONE)
        host = host_state_outside_calls(&devices[latest]);
    charge_note_present(host.thread, host.activity);
}

bool classify_samples(const struct sample *samples)
{
    bool had_work = false;
    for (size_t i = 0; i < REPORT_DEVICES; i++) {
        if (!histories[i].until_ns) {
            histories[i].until_ns = atomic_load(&devices[i].first_launch_ns);
            devices_in_use += histories[i].until_ns != 0;
        }
        if (histories[i].until_ns && samples[i].launches)
            had_work |= classify_sample(&histories[i], &devices[i], &samples[i]);
    }
    if (had_work)
        site_table_confirm();
    note_present(samples);
    return had_work;
}

bool classify_launches_are_rapid(void)
{
    for (size_t i = 0; i < REPORT_DEVICES; i++)
        if (histories[i].rapid_samples >= STEADY_SAMPLES)
            return true;
    return false;
}

void classify_fill_window(struct report *report)
{
    const struct timeline_totals *windows[REPORT_DEVICES];
    lock_take(&lock);
    for (size_t i = 0; i < REPORT_DEVICES; i++)
        windows[i] = timeline_window(&histories[i].timeline, false);
    timeline_fill(report, windows);
    lock_release(&lock);
}

double classify_fill(struct report *report)
{
    const struct timeline_totals *windows[REPORT_DEVICES];
    bool in_window = false;
    lock_take(&lock);
    for (size_t i = 0; i < REPORT_DEVICES; i++) {
        bool work_followed = device_work(&devices[i]) != histories[i].work;
        windows[i] = timeline_window(&histories[i].timeline, work_followed);
        in_window |= windows[i]->end_ns && windows[i] == &histories[i].timeline.all;
    }
    double factor = timeline_fill(report, windows);
    lock_release(&lock);

    for (size_t i = 0; i < report->device_count; i++) {
        struct device *device = &devices[report->devices[i].ordinal];
        if (!atomic_load(&device->described))
            continue;
        text_set(report->devices[i].name, sizeof report->devices[i].name, device->name);
        text_set(report->devices[i].uuid, sizeof report->devices[i].uuid, device->uuid);
        report->link_bytes_per_s = max_u64(report->link_bytes_per_s, device->link_bytes_per_s);
    }
    if (in_window)
        site_table_confirm();
    uint64_t origin_ns = devices_first_launch_ns();
    if (origin_ns) {
        report->now.quiet_ns = excess_u64(clock_now_ns(), origin_ns + report->window_ns);
        report->now.last_work_unix_ms =
            (clock_read_ns(CLOCK_REALTIME) - report->now.quiet_ns) / NS_PER_MS;
    }
    return factor;
}
