#include "copy/governor.h"

#include "common/lock.h"

#define TRUSTED_SAMPLES 3
#define MIN_SPLIT_BYTES (4 * GOVERNOR_SAMPLE_BYTES)
/* A whole copy goes to the driver just to be timed only after this many were staged. */
#define CALIBRATION_DELAY 4
/* The driver is timed again every so many copies; more often if the two paths are close. Primes, so
 * that it is not always the same copy of a loop. */
#define RECALIBRATION_PERIOD 251
#define CLOSE_CALL_PERIOD 17
#define CLOSE_CALL_RATIO 0.75
/* Where staging does not pay it is retried at doubling gaps. */
#define MIN_TRIAL_GAP 8
#define MAX_TRIAL_GAP 256
/* Staging spends other cores' time, so a draw goes to the driver. */
#define REQUIRED_COST_RATIO 0.95
#define SAMPLE_WEIGHT 0.25
/* One stall must not outweigh many good copies. */
#define OUTLIER_RATIO 2.0
/* A copy that is this much slower than the driver's has stalled (savings.h). */
#define STALL_RATIO 4.0
/* Devices beyond these are never staged for, since they get no pinned pool. */
#define MAX_GOVERNORS 128
#define ONE_BEGUN (UINT64_C(1) << 32)

static struct lock lock = LOCK_INITIALIZER(LOCK_GOVERNOR);
static struct governor governors[MAX_GOVERNORS];

struct governor *governor_of(int device)
{
    return &governors[(unsigned)device % MAX_GOVERNORS];
}

static struct size_class *class_of(struct governor *governor, const struct copy_kind *kind)
{
    size_t index = 0;
    for (size_t top = MIB; index < GOVERNOR_SIZE_CLASSES - 1 && kind->bytes >= top; top *= 4)
        index++;
    return &(kind->is_fresh ? governor->fresh_classes : governor->classes[kind->direction])[index];
}

static bool does_not_pay(const struct size_class *class)
{
    return class->stock.samples >= TRUSTED_SAMPLES && class->staged.samples >= TRUSTED_SAMPLES &&
           class->staged.ns_per_byte > class->stock.ns_per_byte * REQUIRED_COST_RATIO;
}

static enum route choose(struct size_class *class, const struct copy_kind *kind)
{
    uint64_t copy = class->copies++;
    if (savings_take_rest(&class->savings) && !kind->must_stage)
        return ROUTE_STEP_ASIDE;
    if (!kind->must_stage && does_not_pay(class)) {
        if (copy < class->next_trial)
            return ROUTE_STEP_ASIDE;
        bool was_aside = class->trial_gap > 0;
        class->trial_gap = clamp_u64(class->trial_gap * 2, MIN_TRIAL_GAP, MAX_TRIAL_GAP);
        class->next_trial = copy + class->trial_gap;
        return was_aside ? ROUTE_STAGE : ROUTE_STEP_ASIDE;
    }
    class->trial_gap = 0;
    class->next_trial = 0;

    bool is_close = class->staged.ns_per_byte > class->stock.ns_per_byte * CLOSE_CALL_RATIO;
    if (class->stock.samples >= TRUSTED_SAMPLES &&
        copy % (is_close ? CLOSE_CALL_PERIOD : RECALIBRATION_PERIOD) != 0)
        return ROUTE_STAGE;
    if (kind->can_split && kind->bytes >= MIN_SPLIT_BYTES)
        return ROUTE_STAGE_AFTER_SAMPLE;
    return kind->must_stage || copy < CALIBRATION_DELAY ? ROUTE_STAGE : ROUTE_CALIBRATE;
}

enum route governor_route(struct governor *governor, const struct copy_kind *kind)
{
    lock_take(&lock);
    enum route route = choose(class_of(governor, kind), kind);
    lock_release(&lock);
    return route;
}

static void count_savings(struct size_class *class, double stock_ns, double staged_ns)
{
    /* Smaller losses are for the estimates to judge. */
    if (staged_ns > stock_ns && staged_ns < stock_ns * STALL_RATIO)
        return;
    if (savings_add(&class->savings, (int64_t)(stock_ns - staged_ns)))
        class->staged = (struct estimate){0}; /* it starts afresh after the rest */
}

void governor_record(struct governor *governor, const struct copy_kind *kind, bool was_staged,
                     size_t timed_bytes, uint64_t elapsed_ns)
{
    double cost = (double)elapsed_ns / (double)timed_bytes;
    lock_take(&lock);
    struct size_class *class = class_of(governor, kind);
    struct estimate *estimate = was_staged ? &class->staged : &class->stock;
    if (estimate->samples < TRUSTED_SAMPLES) {
        /* First copies are slowed by start-up, so begin with the best. */
        if (estimate->samples++ == 0 || cost < estimate->ns_per_byte)
            estimate->ns_per_byte = cost;
    } else {
        double slower = class->staged.ns_per_byte > class->stock.ns_per_byte
                            ? class->staged.ns_per_byte
                            : class->stock.ns_per_byte;
        if (cost > slower * OUTLIER_RATIO)
            cost = slower * OUTLIER_RATIO;
        estimate->ns_per_byte += (cost - estimate->ns_per_byte) * SAMPLE_WEIGHT;
    }
    if (was_staged && class->stock.samples >= TRUSTED_SAMPLES)
        count_savings(class, class->stock.ns_per_byte * (double)timed_bytes, (double)elapsed_ns);
    lock_release(&lock);
}

uint64_t governor_enter(struct governor *governor)
{
    return atomic_fetch_add(&governor->traffic, ONE_BEGUN + 1) + ONE_BEGUN + 1;
}

bool governor_leave(struct governor *governor, uint64_t mark)
{
    return governor->traffic-- == mark && mark % ONE_BEGUN == 1;
}

bool governor_knows_stock(struct governor *governor, const struct copy_kind *kind)
{
    lock_take(&lock);
    bool knows = class_of(governor, kind)->stock.samples >= TRUSTED_SAMPLES;
    lock_release(&lock);
    return knows;
}
