#include "report/verdict.h"

#include "common/clock.h"
#include "common/numbers.h"

#define SHORTEST_WINDOW_NS (100 * NS_PER_MS)
#define FEWEST_SAMPLES 10
#define STARVED_SHARE 0.15

const char *const verdict_keys[] = {
    [VERDICT_TOO_SHORT] = "too_short",   [VERDICT_GPU_BOUND] = "gpu_bound",
    [VERDICT_COPY_BOUND] = "copy_bound", [VERDICT_ALLOC_BOUND] = "alloc_bound",
    [VERDICT_HOST_BOUND] = "host_bound",
};

enum verdict verdict_of(const struct report *report)
{
    if (report->window_ns < report->unmeasured_ns + SHORTEST_WINDOW_NS ||
        report->samples < FEWEST_SAMPLES)
        return VERDICT_TOO_SHORT;
    if (share_of(report_idle_ns(report), report->window_ns - report->unmeasured_ns) < STARVED_SHARE)
        return VERDICT_GPU_BOUND;
    const uint64_t *idle = report->idle_by_cause;
    uint64_t copy = idle[CAUSE_UPLOAD] + idle[CAUSE_DOWNLOAD];
    uint64_t host = idle[CAUSE_HOST_WAITING] + idle[CAUSE_HOST_RUNNING];
    if (copy >= host && copy >= idle[CAUSE_ALLOCATION])
        return VERDICT_COPY_BOUND;
    return idle[CAUSE_ALLOCATION] >= host ? VERDICT_ALLOC_BOUND : VERDICT_HOST_BOUND;
}

const char *verdict_without_advice(enum verdict verdict)
{
    return verdict == VERDICT_GPU_BOUND ? "The GPU is busy; nothing to fix."
                                        : "No single change would gain much.";
}
