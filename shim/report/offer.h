/* How a rule proposes advice. Offers that gain enough are kept, the largest first.
 * Pure functions: any thread, no lock. */
#ifndef FEEDSHIM_REPORT_OFFER_H
#define FEEDSHIM_REPORT_OFFER_H

#include "report/judgement.h"

struct adviser {
    const struct report *report;
    struct judgement *judgement;
};

struct sentence {
    char text[VERDICT_TEXT_SIZE];
};
__attribute__((format(printf, 1, 2))) struct sentence sentence(const char *format, ...);

struct offer {
    const char *key;
    uint64_t gain_ns;  /* within the judged period */
    const char *where; /* or NULL */
    bool is_lower_bound;
    struct sentence fact;
    struct sentence change; /* with no full stop: the speed-up follows it */
};

void offer_make(const struct adviser *adviser, const struct offer *offer);

#endif
