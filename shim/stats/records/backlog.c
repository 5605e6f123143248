#include "stats/records/backlog.h"

#include "common/clock.h"
#include "driver/driver.h"
#include "stats/records/pause_gate.h"

/* Launches between recording the event and querying it: more than are made within one launch's
 * latency, and far fewer than a busy GPU has queued. */
#define LAUNCHES_OF_GRACE 16
#define CHECK_PERIOD_NS (20 * NS_PER_MS)

static struct check {
    atomic_flag in_use;
    _Atomic(CUevent) event;
    _Atomic(CUcontext) context;
    _Atomic uint64_t look_at; /* a launch number; 0: the event is yet to be recorded */
    atomic_bool kept_up;
    uint64_t asked_at_ns; /* the sampler's own */
} checks[REPORT_DEVICES];

bool backlog_is_absent(struct device *device, bool is_rapid, uint64_t now_ns)
{
    struct check *check = &checks[device - devices];
    if (!is_rapid) {
        check->kept_up = false;
    } else if (now_ns - check->asked_at_ns >= CHECK_PERIOD_NS) {
        check->asked_at_ns = now_ns;
        relaxed_store(&device->backlog_check_due, true);
    }
    return is_rapid && check->kept_up;
}

/* Returns whether the check goes on. */
static bool advance(struct check *check, const struct watched_stream *stream,
                    uint64_t launch_number)
{
    CUevent event = check->event;
    if (atomic_exchange(&check->look_at, 0)) {
        check->kept_up = event && driver.cuEventQuery(event) == CUDA_SUCCESS;
        return false;
    }
    CUcontext current;
    if (driver.cuCtxGetCurrent(&current) != CUDA_SUCCESS || current != stream->context)
        return false;
    if (!event) {
        if (driver.cuEventCreate(&event, CU_EVENT_DISABLE_TIMING) != CUDA_SUCCESS)
            return false;
        check->event = event;
        check->context = current;
    }
    if (check->context != current || driver.cuEventRecord(event, stream->handle) != CUDA_SUCCESS)
        return false;
    check->look_at = launch_number + LAUNCHES_OF_GRACE;
    return true;
}

void backlog_check(struct watched_stream *stream, uint64_t launch_number)
{
    struct device *device = stream->device;
    struct check *check = &checks[device - devices];
    if (launch_number < relaxed_load(&check->look_at) || !pause_gate_enter())
        return;
    if (streams_is_watched(stream) && !atomic_flag_test_and_set(&check->in_use)) {
        if (!advance(check, stream, launch_number))
            relaxed_store(&device->backlog_check_due, false);
        atomic_flag_clear(&check->in_use);
    }
    pause_gate_leave();
}

void backlog_drop_ending(struct ending ending, bool may_call_driver)
{
    for (size_t i = 0; i < REPORT_DEVICES; i++) {
        CUevent event = ending_covers(ending, &devices[i], checks[i].context)
                            ? atomic_exchange(&checks[i].event, NULL)
                            : NULL;
        if (event && may_call_driver)
            driver.cuEventDestroy_v2(event);
    }
}
