#include "copy/pools/turns.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/relaxed.h"

/* Longer than a time slice or the timing of the driver's path, which are no stalls. */
#define PATIENCE_NS (20 * NS_PER_MS)
/* About how many times faster a staged copy is than the driver's. */
#define STAGED_SPEEDUP 4

static bool is_stalled(const struct turns *turns)
{
    uint64_t moved_ns = relaxed_load(&turns->moved_ns);
    return clock_now_ns() > moved_ns + PATIENCE_NS;
}

/* Without feedshim the copy would share the driver's rate with all those ahead of it. */
static bool is_worth_waiting(const struct turns *turns, size_t bytes)
{
    return turns->bytes / (turns->copies + 1) / STAGED_SPEEDUP <= bytes;
}

static struct waiter *join(struct turns *turns)
{
    for (struct waiter *waiter = turns->waiters; waiter < turns->waiters + TURNS_MAX_WAITERS;
         waiter++) {
        if (!waiter->arrival) {
            waiter->arrival = ++turns->arrivals;
            waiter->is_granted = false;
            return waiter;
        }
    }
    return NULL;
}

/* Called and returns with the lock held. */
static enum turn_answer wait_in_line(struct turns *turns, size_t bytes)
{
    if (is_stalled(turns))
        return TURN_STALLED;
    struct waiter *waiter = is_worth_waiting(turns, bytes) ? join(turns) : NULL;
    if (!waiter)
        return TURN_TOO_FAR;
    turns->copies++;
    turns->bytes += bytes;
    lock_release(&turns->lock);
    while (!waiter->is_granted && !is_stalled(turns))
        syscall(SYS_futex, &waiter->is_granted, FUTEX_WAIT_PRIVATE, 0,
                &(struct timespec){.tv_nsec = PATIENCE_NS / 2}, NULL, 0);
    lock_take(&turns->lock);
    waiter->arrival = 0;
    turns->copies--;
    turns->bytes -= bytes;
    return waiter->is_granted ? TURN_TAKEN : TURN_STALLED;
}

enum turn_answer turns_take(struct turns *turns, struct turn *turn, size_t bytes)
{
    if (turn->held)
        return TURN_TAKEN;
    lock_take(&turns->lock);
    enum turn_answer answer = turns->copies ? wait_in_line(turns, bytes) : TURN_TAKEN;
    if (answer == TURN_TAKEN) {
        turns->copies++;
        turns->bytes += bytes;
        *turn = (struct turn){turns, bytes};
        turns_note_progress(turn);
    }
    lock_release(&turns->lock);
    return answer;
}

void turns_note_progress(const struct turn *turn)
{
    if (turn->held)
        relaxed_store(&turn->held->moved_ns, clock_now_ns());
}

static struct waiter *first_in_line(struct turns *turns)
{
    struct waiter *first = NULL;
    for (struct waiter *waiter = turns->waiters; waiter < turns->waiters + TURNS_MAX_WAITERS;
         waiter++)
        if (waiter->arrival && (!first || waiter->arrival < first->arrival))
            first = waiter;
    return first;
}

void turns_leave(struct turn *turn)
{
    struct turns *turns = turn->held;
    if (!turns)
        return;
    lock_take(&turns->lock);
    turns->copies--;
    turns->bytes -= turn->bytes;
    struct waiter *next = turns->copies ? first_in_line(turns) : NULL;
    if (next) {
        turns_note_progress(turn);
        next->is_granted = true;
    }
    lock_release(&turns->lock);
    if (next)
        syscall(SYS_futex, &next->is_granted, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
    turn->held = NULL;
}
