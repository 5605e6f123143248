/* Warm-up is the start of a run for as long as it is mostly slower than the run's later part ever
 * usually is. So pauses that keep coming, at each epoch for example, are part of the steady state,
 * and so is one that comes after a longer stretch at full speed. */
#include "stats/sampler/warm_up.h"

#include "common/numbers.h"

#define FEWEST_INTERVALS 8    /* of a steady state */
#define SLOW_LAUNCH_RATE 0.7  /* of the usual low */
#define SLOW_BUSY_POINTS 0.15 /* under the usual low */
#define LONG_GAP 4            /* times the longest interval of the later part */
#define MOST_WORK_IN_WARM_UP (1.0 / 3)
#define DRIFT_BUSY_POINTS 0.25 /* between the two halves of what follows warm-up */

typedef double speed(const struct progress *from, const struct progress *to);

static uint64_t length_ns(const struct progress *from, const struct progress *to)
{
    return excess_u64(to->window_ns, from->window_ns);
}

static double launch_rate(const struct progress *from, const struct progress *to)
{
    return share_of(excess_u64(to->launches, from->launches), length_ns(from, to));
}

static double busy_share(const struct progress *from, const struct progress *to)
{
    return 1 - share_of(excess_u64(to->idle_ns, from->idle_ns), length_ns(from, to));
}

/* The speed that the run stays under for one `parts`th of the time from `first` to `last`. */
static double quantile(speed *of, unsigned parts, const struct progress *first,
                       const struct progress *last)
{
    double found = 0;
    for (const struct progress *candidate = first; candidate < last; candidate++) {
        double value = of(candidate, candidate + 1);
        uint64_t slower_ns = 0;
        for (const struct progress *point = first; point < last; point++)
            slower_ns += of(point, point + 1) < value ? length_ns(point, point + 1) : 0;
        if (slower_ns <= length_ns(first, last) / parts && value > found)
            found = value;
    }
    return found;
}

/* The last half may still hold warm-up, and the last quarter a final evaluation or save. */
static double usual_low(speed *of, const struct progress *points, size_t count)
{
    const struct progress *last = &points[count - 1];
    return max_double(quantile(of, 4, last - count / 2, last),
                      quantile(of, 4, last - count / 4, last));
}

static uint64_t longest_ns(const struct progress *first, const struct progress *last)
{
    uint64_t longest = 0;
    for (const struct progress *point = first; point < last; point++)
        longest = max_u64(longest, length_ns(point, point + 1));
    return longest;
}

static struct warm_up find_slow_start(const struct progress *points, size_t count)
{
    struct warm_up found = {.has_settled = count > FEWEST_INTERVALS};
    double slow_rate = usual_low(launch_rate, points, count) * SLOW_LAUNCH_RATE;
    double slow_share = usual_low(busy_share, points, count) - SLOW_BUSY_POINTS;
    uint64_t long_ns = LONG_GAP * longest_ns(&points[count / 2], &points[count - 1]);
    int64_t lead_ns = 0; /* of the slow time over the rest */
    int64_t best_ns = 0;
    for (size_t i = 1; i < count; i++) {
        const struct progress *to = &points[i];
        bool is_slow = launch_rate(to - 1, to) < slow_rate || busy_share(to - 1, to) < slow_share ||
                       length_ns(to - 1, to) > long_ns;
        lead_ns += (is_slow ? 1 : -1) * (int64_t)length_ns(to - 1, to);
        if (lead_ns <= best_ns)
            continue;
        best_ns = lead_ns;
        found.has_settled =
            count - i > FEWEST_INTERVALS &&
            share_of(to->launches, points[count - 1].launches) <= MOST_WORK_IN_WARM_UP;
        if (found.has_settled)
            found.end = i;
    }
    return found;
}

/* One pause moves only the mean, and recurring ones may tip only the median. */
static bool drifts(const struct progress *first, const struct progress *last)
{
    const struct progress *middle = first + (last - first) / 2;
    double means = busy_share(first, middle) - busy_share(middle, last);
    double medians = quantile(busy_share, 2, first, middle) - quantile(busy_share, 2, middle, last);
    return min_double(means, medians) > DRIFT_BUSY_POINTS ||
           max_double(means, medians) < -DRIFT_BUSY_POINTS;
}

struct warm_up warm_up_find(const struct progress *points, size_t count, uint64_t backlog)
{
    struct warm_up found = find_slow_start(points, count);
    const struct progress *last = &points[count - 1];
    uint64_t steps = points[found.end].steps;
    uint64_t skipped_to = steps + min_u64(backlog, excess_u64(last->steps, steps) / 2);
    while (points[found.end].steps < skipped_to && found.end + 2 < count)
        found.end++;

    found.has_settled &= !drifts(&points[found.end], last);
    return found;
}
