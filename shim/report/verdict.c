#include "report/judgement.h"

#include "common/clock.h"
#include "common/numbers.h"
#include "report/period.h"

#define SHORTEST_WINDOW_NS (100 * NS_PER_MS)
#define FEWEST_SAMPLES 10
#define STARVED_SHARE 0.15

const char *const verdict_keys[] = {
    [VERDICT_TOO_SHORT] = "too_short",   [VERDICT_GPU_BOUND] = "gpu_bound",
    [VERDICT_COPY_BOUND] = "copy_bound", [VERDICT_ALLOC_BOUND] = "alloc_bound",
    [VERDICT_HOST_BOUND] = "host_bound",
};

#define LIMIT_KEY(name, key) [name] = (key),
const char *const limit_keys[] = {LIMITS(LIMIT_KEY)};

enum verdict verdict_of(const struct report *report)
{
    if (report->window_ns < report->unmeasured_ns + SHORTEST_WINDOW_NS ||
        report->samples < FEWEST_SAMPLES)
        return VERDICT_TOO_SHORT;
    struct report_period period = report_judged(report);
    if (share_of(period_idle_ns(&period), excess_u64(period.window_ns, period.unmeasured_ns)) <
        STARVED_SHARE)
        return VERDICT_GPU_BOUND;
    const uint64_t *idle = period.idle_by_cause;
    uint64_t copy = period_copy_idle_ns(&period);
    uint64_t host = period_host_idle_ns(&period);
    if (copy >= host && copy >= idle[CAUSE_ALLOCATION])
        return VERDICT_COPY_BOUND;
    return idle[CAUSE_ALLOCATION] >= host ? VERDICT_ALLOC_BOUND : VERDICT_HOST_BOUND;
}

const char *verdict_without_advice(enum verdict verdict)
{
    return verdict == VERDICT_GPU_BOUND ? "The GPU is busy; nothing to fix."
                                        : "This run shows no change whose gain can be predicted.";
}
