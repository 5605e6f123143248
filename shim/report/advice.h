/* Collects what the rules would have the user change, and ranks it. A rule either predicts its
 * remedy's gain, or gives the most that it can be. Pure functions: any thread, no lock. */
#ifndef FEEDSHIM_REPORT_ADVICE_H
#define FEEDSHIM_REPORT_ADVICE_H

#include "report/sentence.h"

/* Rules add to judgement->advice, and read the rest of the judgement. */
struct adviser {
    const struct report *report;
    struct judgement *judgement;
    bool takes_any; /* however little it gains: a starved GPU must have a next step */
};

struct offer {
    const char *key;
    uint64_t gain_ns;   /* within the judged period */
    uint64_t likely_ns; /* what to rank it by, if not by gain_ns */
    enum bound bound;
    const char *where;                  /* or NULL */
    const struct report_loader *loader; /* in whose loop all of the gain is; or NULL */
    struct sentence fact;
    struct sentence change; /* with no full stop: the speed-up follows it */
};

/* Offers that gain enough are kept, the most promising first. Equal ones stay in the order of their
 * offers. Returns the gain that it was ranked by, or 0 if that is too small. */
uint64_t advice_offer(const struct adviser *adviser, const struct offer *offer);

/* The start of an offer whose gain cannot be predicted, for a cause that keeps the GPU idle for
 * `idle_ns`. Without the cause, the host may also get ahead of the GPU and so hide other work. */
struct offer advice_at_most(const struct adviser *adviser, const char *key, uint64_t idle_ns);

/* "45% of the time" or, where one loop fills the run, "9.00 ms of each 20.0 ms step". */
struct sentence advice_amount(const struct adviser *adviser, uint64_t ns);

#endif
