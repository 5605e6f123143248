#include "report/offer.h"

#include <stdarg.h>
#include <stdio.h>

#include "common/strbuf.h"
#include "common/text.h"
#include "common/top_k.h"
#include "report/format.h"
#include "report/period.h"

#define SMALLEST_SPEEDUP 1.05
/* Once the rest is this small, costs that sampling does not see take over. */
#define LARGEST_GAIN 0.96

struct sentence sentence(const char *format, ...)
{
    struct sentence made = {""};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(made.text, sizeof made.text, format, arguments);
    va_end(arguments);
    return made;
}

void offer_make(const struct adviser *adviser, const struct offer *offer)
{
    struct judgement *judgement = adviser->judgement;
    const struct report_period *period = &judgement->period;
    uint64_t gain_ns = min_u64(min_u64(offer->gain_ns, period_idle_ns(period)),
                               whole_number(LARGEST_GAIN * (double)period->window_ns));
    uint64_t left_ns = excess_u64(period->window_ns, gain_ns);
    struct advice advice = {.key = offer->key,
                            .gain_ns = gain_ns,
                            .speedup = share_of(period->window_ns, left_ns),
                            .where = offer->where};
    if (advice.speedup < SMALLEST_SPEEDUP)
        return;

    const char *about = offer->is_lower_bound ? "at least" : "about";
    struct strbuf out = strbuf_start(advice.text, sizeof advice.text);
    strbuf_print(&out, "%s: %s %s", offer->change.text, about, format_factor(advice.speedup).text);
    if (period->steps > 0)
        strbuf_print(&out, ", %s a step", format_time(left_ns / period->steps).text);
    strbuf_put(&out, ".");
    text_set(advice.fact, sizeof advice.fact, offer->fact.text);
    judgement->advice_count =
        top_k_insert(judgement->advice, judgement->advice_count, VERDICT_ADVICE, &advice,
                     sizeof advice, offsetof(struct advice, gain_ns));
}
