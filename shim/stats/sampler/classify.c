#include "stats/sampler/classify.h"

#include <pthread.h>

#include "common/clock.h"
#include "common/text.h"
#include "stats/records/backlog.h"
#include "stats/records/trace.h"
#include "stats/sampler/timeline.h"
#include "stats/sites/table.h"

/* An answer this late was held back by a call of the program's that had the driver's lock. */
#define HELD_BACK_NS (300 * NS_PER_US)
/* No host gets further ahead of its GPU than the driver's queue allows. */
#define LONGEST_LEAD_NS (250 * NS_PER_MS)
/* Launches this close hide the gaps between their kernels, each of which is then taken to be
 * about as short as a kernel can be. */
#define RAPID_LAUNCH_NS (10 * NS_PER_US)
#define TINY_KERNEL_NS (2 * NS_PER_US)
#define STEADY_SAMPLES 32

struct account {
    /* Under the lock. */
    struct ledger ledger;
    uint64_t work;
    /* The sampler's own. */
    uint64_t until_ns;
    uint64_t launches;
    uint64_t rapid_samples; /* in a row */
    uint64_t lead_ns;       /* how far ahead the host would be, had it not waited for the GPU */
    struct stretch latest;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct account accounts[REPORT_DEVICES];

static uint64_t least(uint64_t one, uint64_t other)
{
    return one < other ? one : other;
}

/* Gives the time from the account's end up to `end_ns` to `stretch`, and returns its length. */
static uint64_t enter(struct account *account, struct stretch stretch, uint64_t end_ns)
{
    if (end_ns <= account->until_ns)
        return 0;
    uint64_t length_ns = end_ns - account->until_ns;
    uint64_t origin_ns = devices_first_launch_ns();
    stretch.start_ns = account->until_ns - origin_ns;
    stretch.end_ns = end_ns - origin_ns;
    stretch.after_sync_ns = 0;
    if (stretch.kind == STRETCH_IDLE && activity_cause(stretch.cause) >= CAUSE_HOST_WAITING) {
        uint64_t hidden_ns = least(account->lead_ns, length_ns);
        account->lead_ns -= hidden_ns;
        stretch.after_sync_ns = stretch.cause == ACTIVITY_SYNC ? length_ns : hidden_ns;
    }
    account->until_ns = end_ns;
    account->latest = stretch;

    pthread_mutex_lock(&lock);
    struct report_gap gap = ledger_add(&account->ledger, &stretch);
    pthread_mutex_unlock(&lock);
    if (gap.length_ns)
        trace_gap((unsigned)(account - accounts), gap.cause, origin_ns + gap.start_ns,
                  gap.length_ns);
    return length_ns;
}

static void enter_busy(struct account *account, struct stretch stretch, struct host_state host,
                       uint64_t end_ns)
{
    stretch.kind = STRETCH_BUSY;
    stretch.had_work = true;
    uint64_t length_ns = enter(account, stretch, end_ns);
    if (host.activity == ACTIVITY_SYNC || activity_is_small_copy(host.activity))
        account->lead_ns = least(account->lead_ns + length_ns, LONGEST_LEAD_NS);
    if (host.activity != ACTIVITY_NONE)
        sites_charge(host.feeder, host.activity, 0, length_ns);
}

static void enter_idle(struct account *account, struct stretch stretch, struct host_state host,
                       uint64_t end_ns)
{
    const struct device *device = &devices[account - accounts];
    stretch.kind = STRETCH_IDLE;
    stretch.cause = host.activity;
    if (host.activity != ACTIVITY_NONE) {
        sites_charge(host.feeder, host.activity, enter(account, stretch, end_ns), 0);
        return;
    }
    stretch.cause = host_state_outside_calls(device);
    sites_charge_host(host.feeder, host_state_main_feeder(device), stretch.cause,
                      enter(account, stretch, end_ns));
}

static bool was_held_back(const struct sample *sample)
{
    enum activity call = sample->host.activity;
    return sample->answered_ns - sample->asked_ns > HELD_BACK_NS && call != ACTIVITY_NONE &&
           call != ACTIVITY_SYNC;
}

/* The answer tells of the call's end, not of the moment of asking. A call that ends on an idle GPU
 * has spent its last part on its own work, and the rest waiting for earlier kernels. */
static void enter_held_back(struct account *account, struct stretch stretch,
                            const struct sample *sample)
{
    struct host_state host = sample->host;
    bool was_computing = account->latest.kind == STRETCH_BUSY || stretch.had_launch;
    struct stretch before = account->latest;
    before.kind = was_computing ? STRETCH_BUSY : before.kind;
    before.had_work = stretch.had_work || was_computing;
    before.had_launch = stretch.had_launch;
    before.is_sample = false;
    enter(account, before, host.call_start_ns);

    uint64_t own_ns = was_computing ? host.call_own_ns : UINT64_MAX;
    if (sample->gpu.kind == GPU_COMPUTING && !sample->launched_meanwhile)
        own_ns = 0;
    uint64_t own_start_ns = sample->answered_ns - least(own_ns, sample->answered_ns);
    stretch.had_launch = false;
    stretch.is_sample = own_ns == 0;
    enter_busy(account, stretch, host, own_start_ns);
    stretch.is_sample = true;
    stretch.had_work |= activity_is_copy(host.activity);
    enter_idle(account, stretch, host, sample->answered_ns);
}

static void enter_launch_bound(struct account *account, struct stretch stretch,
                               const struct sample *sample, uint64_t launches)
{
    uint64_t kernels_end_ns = account->until_ns + launches * TINY_KERNEL_NS;
    stretch.is_sample = kernels_end_ns >= sample->answered_ns;
    enter_busy(account, stretch, sample->host, least(kernels_end_ns, sample->answered_ns));
    stretch.is_sample = true;
    enter_idle(account, stretch, sample->host, sample->answered_ns);
}

static bool enter_sample(struct account *account, struct device *device,
                         const struct sample *sample)
{
    struct gpu_state gpu = sample->gpu;
    struct host_state host = sample->host;
    struct stretch stretch = {.had_launch = sample->launches != account->launches,
                              .had_work = sample->work != account->work || gpu.kind >= GPU_COPYING,
                              .is_sample = gpu.kind != GPU_UNKNOWN};
    uint64_t launches = sample->launches - least(account->launches, sample->launches);
    bool is_rapid = account->until_ns + launches * RAPID_LAUNCH_NS > sample->answered_ns;
    bool is_launch_bound = backlog_is_absent(device, is_rapid, sample->answered_ns) &&
                           gpu.streams_with_kernels == 1 && host.activity == ACTIVITY_NONE;
    account->launches = sample->launches;
    account->rapid_samples = is_rapid ? account->rapid_samples + 1 : 0;
    /* Tiny copies leave no mark on their stream. */
    if (gpu.kind == GPU_COMPUTING && !gpu.streams_with_kernels &&
        activity_is_small_copy(host.activity))
        gpu = (struct gpu_state){.kind = GPU_COPYING, .copy = host.activity};
    if (stretch.had_launch || gpu.kind == GPU_COMPUTING)
        relaxed_store(&device->last_computing_ns, sample->answered_ns);
    if (gpu.kind == GPU_IDLE)
        relaxed_store(&device->finished_launches, sample->launches);

    if (gpu.kind == GPU_UNKNOWN) {
        stretch.kind = STRETCH_UNMEASURED;
        enter(account, stretch, sample->answered_ns);
    } else if (was_held_back(sample)) {
        enter_held_back(account, stretch, sample);
    } else if (gpu.kind == GPU_COMPUTING && is_launch_bound) {
        enter_launch_bound(account, stretch, sample, launches);
    } else if (gpu.kind == GPU_COMPUTING) {
        enter_busy(account, stretch, host, sample->answered_ns);
    } else {
        if (gpu.kind == GPU_COPYING)
            host = (struct host_state){gpu.copy, gpu.copier ? gpu.copier : host.feeder, 0, 0};
        enter_idle(account, stretch, host, sample->answered_ns);
    }
    pthread_mutex_lock(&lock);
    account->work = sample->work;
    pthread_mutex_unlock(&lock);
    return stretch.had_work;
}

bool accounts_enter(const struct sample *samples)
{
    bool had_work = false;
    for (size_t i = 0; i < REPORT_DEVICES; i++) {
        if (!accounts[i].until_ns)
            accounts[i].until_ns = atomic_load(&devices[i].first_launch_ns);
        if (accounts[i].until_ns && samples[i].launches)
            had_work |= enter_sample(&accounts[i], &devices[i], &samples[i]);
    }
    if (had_work)
        sites_confirm();
    return had_work;
}

bool accounts_launches_are_rapid(void)
{
    for (size_t i = 0; i < REPORT_DEVICES; i++)
        if (accounts[i].rapid_samples >= STEADY_SAMPLES)
            return true;
    return false;
}

void accounts_fill(struct report *report)
{
    const struct ledger_totals *windows[REPORT_DEVICES];
    bool in_window = false;
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < REPORT_DEVICES; i++) {
        bool work_followed = device_work(&devices[i]) != accounts[i].work;
        windows[i] = ledger_window(&accounts[i].ledger, work_followed);
        in_window |= windows[i]->end_ns && windows[i] == &accounts[i].ledger.all;
    }
    double factor = ledger_fill(report, windows);
    pthread_mutex_unlock(&lock);

    for (size_t i = 0; i < report->device_count; i++) {
        struct device *device = &devices[report->devices[i].ordinal];
        if (!atomic_load(&device->described))
            continue;
        text_set(report->devices[i].name, sizeof report->devices[i].name, device->name);
        if (device->link_bytes_per_s > report->link_bytes_per_s)
            report->link_bytes_per_s = device->link_bytes_per_s;
    }
    if (in_window)
        sites_confirm();
    sites_fill(report, factor);
}
