#include "stats/sampler/sampler.h"

#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/exit.h"
#include "common/log.h"
#include "common/numbers.h"
#include "driver/driver.h"
#include "stats/records/pause_gate.h"
#include "stats/records/process.h"
#include "stats/records/scheduler.h"
#include "stats/records/streams.h"
#include "stats/sampler/classify.h"
#include "stats/sampler/pace.h"
#include "stats/sampler/steady.h"

/* On a single CPU, every sample is taken from the program's own time. */
#define ONE_CPU_INTERVAL_NS (6 * NS_PER_MS)
/* Each cuStreamQuery competes with the launching thread for the driver's lock. */
#define RAPID_LAUNCH_INTERVAL_NS (10 * NS_PER_MS)
/* While no device has work, the interval grows to 1/100 of the time since the last, so that an idle
 * process costs next to nothing. */
#define GAP_PER_INTERVAL 100
#define LONGEST_INTERVAL_NS (100 * NS_PER_MS)
/* A shorter pause is classified by the sample after it; a longer one counts as unmeasured. */
#define LONGEST_BRIDGED_PAUSE_NS (10 * NS_PER_MS)

/* Jittered, so that it cannot fall into step with the program's loop. */
static void nap(uint64_t usual_ns, uint64_t quiet_ns)
{
    static uint64_t random = UINT64_C(0x2545f4914f6cdd1d);
    random = random * UINT64_C(6364136223846793005) + 1;
    uint64_t mean_ns = quiet_ns / GAP_PER_INTERVAL;
    if (mean_ns < usual_ns)
        mean_ns = classify_launches_are_rapid() ? RAPID_LAUNCH_INTERVAL_NS : usual_ns;
    mean_ns = min_u64(mean_ns, LONGEST_INTERVAL_NS);
    uint64_t nap_ns = mean_ns / 2 + (random >> 33) % mean_ns;
    nanosleep(&(struct timespec){.tv_nsec = (long)nap_ns}, NULL);
}

/* The pause gate keeps the sampler away from captures. Relaxed mode protects one that no hook
 * saw. */
static bool relax_capture_mode(void)
{
    static bool is_relaxed;
    unsigned mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    if (!is_relaxed)
        is_relaxed = driver.cuThreadExchangeStreamCaptureMode(&mode) == CUDA_SUCCESS;
    return is_relaxed;
}

/* The threads are read before the GPU, since cuStreamQuery may block until their calls end. Returns
 * false during a pause. */
static bool take_sample(struct sample *sample, struct device *device)
{
    *sample = (struct sample){.launches = relaxed_load(&device->launches),
                              .work = device_work(device),
                              .gpu.kind = GPU_UNKNOWN};
    if (!sample->launches)
        return true;
    sample->asked_ns = clock_now_ns();
    sample->host = host_state_call(device);
    bool entered = pause_gate_sampler_enter(device);
    if (entered) {
        if (relax_capture_mode())
            sample->gpu = gpu_state_read(device, sample->asked_ns);
        pause_gate_sampler_leave();
    }
    sample->answered_ns = clock_now_ns();
    sample->copying = host_state_copying(device, sample->answered_ns);
    sample->launched_meanwhile = relaxed_load(&device->launches) != sample->launches;
    return entered;
}

static bool take_samples(struct sample *samples, uint64_t now_ns)
{
    bool all_asked = true;
    host_state_refresh(now_ns);
    for (size_t i = 0; i < REPORT_DEVICES; i++)
        all_asked &= take_sample(&samples[i], &devices[i]);
    return all_asked;
}

static bool has_one_cpu(void)
{
    cpu_set_t cpus;
    return sched_getaffinity(0, sizeof cpus, &cpus) == 0 && CPU_COUNT(&cpus) == 1;
}

static void *run(void *unused)
{
    uint64_t least_ns = has_one_cpu() ? ONE_CPU_INTERVAL_NS : 0;
    scheduler_start();
    uint64_t last_work_ns = clock_now_ns();
    uint64_t last_asked_ns = last_work_ns;
    while (!exit_has_begun()) {
        struct sample samples[REPORT_DEVICES];
        uint64_t now_ns = clock_now_ns();
        if (take_samples(samples, now_ns))
            last_asked_ns = now_ns;
        if (last_asked_ns == now_ns || now_ns - last_asked_ns > LONGEST_BRIDGED_PAUSE_NS) {
            if (classify_samples(samples)) {
                last_work_ns = now_ns;
                steady_note_work(now_ns);
            }
        }
        streams_make_room();
        uint64_t age_ns = excess_u64(now_ns, devices_first_launch_ns());
        nap(max_u64(least_ns, pace_interval_ns(age_ns)), now_ns - last_work_ns);
    }
    /* Ending the thread would run the driver's per-thread destructors during its shutdown. */
    for (;;)
        pause();
    return unused;
}

static void stop_at_exit(void)
{
    /* In a forked child, the threads that were inside the gate are gone. */
    if (process_is_original())
        pause_gate_close();
}

void sampler_start(void)
{
    static atomic_bool started;
    if (atomic_exchange(&started, true))
        return;
    /* Exit handlers run in reverse order, so this one runs before all that the driver and the
     * runtime registered on the way to the first launch. */
    if (atexit(stop_at_exit) != 0 || !thread_start("feedshim-sample", run, NULL))
        log_info("cannot start the sampling thread: idle time is not measured");
}
