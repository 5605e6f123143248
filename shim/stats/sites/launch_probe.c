#include "stats/sites/launch_probe.h"

#include "common/clock.h"
#include "common/numbers.h"
#include "stats/records/devices.h"

/* An eager PyTorch operator takes 10 to 50 us, and a framework's layers may add a few times that.
 */
#define PROBE_NS (200 * NS_PER_US)

bool launch_probe_is_launching(struct program_thread *thread, enum activity activity)
{
    bool is_running = activity == ACTIVITY_HOST_RUNNING;
    uint64_t launches = devices_launches();
    uint64_t start_ns = is_running ? threads_cpu_ns(thread) : clock_now_ns();
    nanosleep(&(struct timespec){.tv_nsec = PROBE_NS}, NULL);
    launches = devices_launches() - launches;
    uint64_t length_ns = excess_u64(is_running ? threads_cpu_ns(thread) : clock_now_ns(), start_ns);
    /* On a crowded machine, the sleep may last much longer, or the thread may not get to run. */
    if (launches || length_ns >= PROBE_NS / 2)
        thread->was_launching = launches * 2 * PROBE_NS >= length_ns;
    return thread->was_launching;
}
