#include "common/exit.h"

#include "common/clock.h"
#include "common/hot.h"

HOT_DATA _Atomic uint64_t exit_began_ns;

void exit_begin(void)
{
    uint64_t not_yet = 0;
    atomic_compare_exchange_strong(&exit_began_ns, &not_yet, clock_now_ns());
}
