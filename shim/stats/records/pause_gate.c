#include "stats/records/pause_gate.h"

#include <sys/syscall.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/exit.h"
#include "common/lock.h"
#include "common/thread.h"

#define SPIN_NS (20 * NS_PER_US)
#define NAP_NS (50 * NS_PER_US)
#define EXIT_PATIENCE_NS NS_PER_S

atomic_uint pause_gate_pauses;
static atomic_uint program_inside;
static _Atomic(const struct device *) sampler_at;
/* A signal handler that calls exit must not wait for the call that it interrupted. */
static THREAD_LOCAL unsigned own_entries;

bool pause_gate_enter(void)
{
    if (pause_gate_is_shut())
        return false;
    lock_note_taken(LOCK_PAUSE_GATE);
    own_entries++;
    atomic_fetch_add(&program_inside, 1);
    if (atomic_load(&pause_gate_pauses) == 0)
        return true;
    pause_gate_leave();
    return false;
}

void pause_gate_leave(void)
{
    atomic_fetch_sub(&program_inside, 1);
    own_entries--;
    lock_note_released(LOCK_PAUSE_GATE);
}

bool pause_gate_sampler_enter(const struct device *device)
{
    lock_note_taken(LOCK_PAUSE_GATE);
    atomic_store(&sampler_at, device);
    if (atomic_load(&pause_gate_pauses) == 0)
        return true;
    pause_gate_sampler_leave();
    return false;
}

void pause_gate_sampler_leave(void)
{
    atomic_store(&sampler_at, NULL);
    lock_note_released(LOCK_PAUSE_GATE);
}

bool pause_gate_sampler_is_inside(void)
{
    return atomic_load(&sampler_at) != NULL;
}

void pause_gate_shut(void)
{
    atomic_fetch_add(&pause_gate_pauses, 1);
}

void pause_gate_reopen(void)
{
    INVARIANT(pause_gate_is_shut());
    atomic_fetch_sub(&pause_gate_pauses, 1);
}

bool pause_gate_shut_if_empty(void)
{
    if (pause_gate_is_shut())
        return false;
    pause_gate_shut();
    bool is_empty = atomic_load(&program_inside) == 0;
    if (!is_empty)
        pause_gate_reopen();
    return is_empty;
}

/* An exit from a signal handler may find any lock held; its wait has a limit instead. */
static void check_may_wait(void)
{
    INVARIANT(pause_gate_is_shut());
    if (!exit_has_begun())
        lock_check_order(LOCK_PAUSE_GATE);
}

/* `since_ns` starts at 0. Returns false when it is time to give up. */
static bool wait_a_little(uint64_t *since_ns)
{
    uint64_t now_ns = clock_now_ns();
    if (!*since_ns)
        *since_ns = now_ns;
    /* Not libc's nanosleep, which would make the program's call a cancellation point. */
    if (now_ns - *since_ns > SPIN_NS)
        syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = NAP_NS}, NULL);
    return !exit_has_begun() || now_ns < exit_began_ns + EXIT_PATIENCE_NS;
}

void pause_gate_await_program(void)
{
    check_may_wait();
    uint64_t since_ns = 0;
    while (atomic_load(&program_inside) > own_entries && wait_a_little(&since_ns))
        continue;
}

void pause_gate_await_sampler(const struct device *device)
{
    check_may_wait();
    uint64_t since_ns = 0;
    while ((device ? atomic_load(&sampler_at) == device : pause_gate_sampler_is_inside()) &&
           wait_a_little(&since_ns))
        continue;
}

void pause_gate_close(void)
{
    exit_begin();
    pause_gate_shut();
    pause_gate_await_program();
    pause_gate_await_sampler(NULL);
}
