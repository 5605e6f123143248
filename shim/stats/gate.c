#include "stats/gate.h"

#include <sys/syscall.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/thread.h"
#include "stats/stats.h"

#define SPIN_NS (20 * NS_PER_US)
#define NAP_NS (50 * NS_PER_US)

atomic_uint gate_pauses;
static atomic_uint inside;
static atomic_bool closed;
/* A signal handler that calls exit must not wait for the call that it interrupted. */
static THREAD_LOCAL unsigned own_entries;

bool gate_enter(void)
{
    if (gate_is_shut())
        return false;
    own_entries++;
    atomic_fetch_add(&inside, 1);
    if (atomic_load(&gate_pauses) == 0)
        return true;
    gate_leave();
    return false;
}

void gate_leave(void)
{
    atomic_fetch_sub(&inside, 1);
    own_entries--;
}

static void shut_and_empty(uint64_t patience_ns)
{
    atomic_fetch_add(&gate_pauses, 1);
    uint64_t start = clock_now_ns();
    while (atomic_load(&inside) > own_entries) {
        uint64_t waited = clock_now_ns() - start;
        if (waited > patience_ns)
            return;
        /* Not libc's nanosleep, which would make the program's call a cancellation point. */
        if (waited > SPIN_NS)
            syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = NAP_NS}, NULL);
    }
}

void stats_pause(void)
{
    shut_and_empty(UINT64_MAX);
}

void stats_resume(void)
{
    atomic_fetch_sub(&gate_pauses, 1);
}

void gate_close(void)
{
    if (!atomic_exchange(&closed, true))
        shut_and_empty(2 * NS_PER_S);
}

bool gate_is_closed(void)
{
    return relaxed_load(&closed);
}
