#include "report/advice.h"

#include "common/numbers.h"
#include "common/strbuf.h"
#include "common/text.h"
#include "common/top_k.h"
#include "report/format.h"
#include "report/period.h"
#include "report/steps.h"

#define SMALLEST_GAIN (1 - 1 / 1.05)
/* Once the rest is this small, costs that sampling does not see take over. */
#define LARGEST_GAIN 0.96
#define LARGEST_BOUND 0.999
#define LARGEST_SHOWN_BOUND 50 /* a larger factor would be mostly the error of sampling */
/* To rank it beside predictions, a usual remedy is taken to remove this much of its cause. */
#define LIKELY_SHARE (1.0 / 3)
#define STANDARD_ERRORS 2
#define MISTAKEN_SHARE 0.25 /* of a cause: its preparing and tidying up, charged to other parts */

/* sqrt would make the library depend on libm. */
static double square_root(double value)
{
    double root = max_double(value, 1);
    while (root * root > value * 1.001 + 1)
        root = (root + value / root) / 2;
    return root;
}

/* An upper bound has to hold though the samples may have missed some of the cause. */
static uint64_t with_sampling_error(const struct report_period *period, uint64_t gain_ns)
{
    double variance = (double)gain_ns *
                      share_of(excess_u64(period->window_ns, gain_ns), max_u64(period->samples, 1));
    return gain_ns + whole_number(STANDARD_ERRORS * square_root(variance));
}

static void put_gain(struct strbuf *out, const struct adviser *adviser, const struct offer *offer,
                     const struct advice *advice)
{
    static const char *const words[] = {
        [BOUND_ABOUT] = "about", [BOUND_AT_LEAST] = "at least", [BOUND_AT_MOST] = "at most"};
    if (advice->speedup > LARGEST_SHOWN_BOUND) {
        strbuf_print(out, ": saves at most %s", format_time(advice->gain_ns).text);
        return;
    }
    strbuf_print(out, ": %s %s", words[advice->bound], format_factor(advice->speedup).text);
    const struct report_loader *only = steps_only_loop(adviser->report);
    if (advice->bound == BOUND_AT_MOST || !only || (offer->loader && offer->loader != only))
        return;
    struct report_loader_totals totals = report_loader_judged(adviser->report, only);
    strbuf_print(out, ", %s a step",
                 format_time(excess_u64(totals.loop_ns, advice->gain_ns) / totals.batches).text);
}

uint64_t advice_offer(const struct adviser *adviser, const struct offer *offer)
{
    struct judgement *judgement = adviser->judgement;
    const struct report_period *period = &judgement->period;
    double window_ns = (double)period->window_ns;
    uint64_t gain_ns = offer->bound == BOUND_AT_MOST
                           ? min_u64(with_sampling_error(period, offer->gain_ns),
                                     whole_number(LARGEST_BOUND * window_ns))
                           : min_u64(min_u64(offer->gain_ns, period_idle_ns(period)),
                                     whole_number(LARGEST_GAIN * window_ns));
    struct advice advice = {
        .key = offer->key,
        .gain_ns = gain_ns,
        .likely_ns = min_u64(offer->likely_ns ? offer->likely_ns : offer->gain_ns, gain_ns),
        .bound = offer->bound,
        .speedup = share_of(period->window_ns, excess_u64(period->window_ns, gain_ns)),
        .where = offer->where,
    };
    if ((double)advice.likely_ns <= (adviser->takes_any ? 0 : SMALLEST_GAIN * window_ns))
        return 0;

    struct strbuf out = strbuf_start(advice.text, sizeof advice.text);
    strbuf_put(&out, offer->change.text);
    put_gain(&out, adviser, offer, &advice);
    strbuf_put(&out, ".");
    text_set(advice.fact, sizeof advice.fact, offer->fact.text);
    judgement->advice_count = top_k_insert(judgement->advice, judgement->advice_count,
                                           adviser->takes_any ? 1 : VERDICT_ADVICE, &advice,
                                           sizeof advice, offsetof(struct advice, likely_ns));
    return advice.likely_ns;
}

struct offer advice_at_most(const struct adviser *adviser, const char *key, uint64_t idle_ns)
{
    const struct report_period *period = &adviser->judgement->period;
    uint64_t others_ns = excess_u64(period_idle_ns(period), idle_ns);
    uint64_t hidden_ns = min_u64(period_busy_ns(period), 2 * idle_ns);
    uint64_t mistaken_ns = whole_number(MISTAKEN_SHARE * (double)idle_ns);
    return (struct offer){.key = key,
                          .gain_ns = idle_ns + min_u64(hidden_ns + mistaken_ns, others_ns),
                          .likely_ns = whole_number(LIKELY_SHARE * (double)idle_ns),
                          .bound = BOUND_AT_MOST};
}

struct sentence advice_amount(const struct adviser *adviser, uint64_t ns)
{
    const struct report_loader *only = steps_only_loop(adviser->report);
    if (!only)
        return sentence("%s of the time",
                        format_percent(share_of(ns, adviser->judgement->period.window_ns)).text);
    struct report_loader_totals totals = report_loader_judged(adviser->report, only);
    return sentence("%s of each %s step", format_time(ns / totals.batches).text,
                    format_time(totals.loop_ns / totals.batches).text);
}
