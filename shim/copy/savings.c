#include "copy/savings.h"

#include "common/clock.h"
#include "common/relaxed.h"

/* No stall counts for more than this, so one alone never starts a rest. */
#define MAX_LOSS_NS ((int64_t)(5 * NS_PER_MS))
/* Old gains pay for only a few stalls. */
#define MAX_BALANCE_NS (3 * MAX_LOSS_NS)
#define REST_COPIES 256

bool savings_add(struct savings *savings, int64_t saved_ns)
{
    int64_t balance_ns =
        relaxed_load(&savings->balance_ns) + (saved_ns < -MAX_LOSS_NS ? -MAX_LOSS_NS : saved_ns);
    bool rests = balance_ns < -MAX_LOSS_NS;
    if (rests) {
        relaxed_store(&savings->copies_to_rest, REST_COPIES);
        balance_ns = 0;
    }
    relaxed_store(&savings->balance_ns, balance_ns < MAX_BALANCE_NS ? balance_ns : MAX_BALANCE_NS);
    return rests;
}

bool savings_take_rest(struct savings *savings)
{
    unsigned left = relaxed_load(&savings->copies_to_rest);
    if (left)
        relaxed_store(&savings->copies_to_rest, left - 1);
    return left;
}
