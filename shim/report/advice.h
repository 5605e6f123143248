/* Chooses what the user should change. A rule speaks only where the report shows both the problem
 * and what its remedy would gain. Pure functions: any thread, no lock. */
#ifndef FEEDSHIM_REPORT_ADVICE_H
#define FEEDSHIM_REPORT_ADVICE_H

#include "report/judgement.h"

/* Rules add to judgement->advice, and read its period and diagnosis. */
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

/* Offers that gain enough are kept, the largest first. Equal gains stay in the order of their
 * offers. */
void advice_offer(const struct adviser *adviser, const struct offer *offer);

/* The rules that are not about a DataLoader. */
void advise_on_loop(const struct adviser *adviser);

#endif
