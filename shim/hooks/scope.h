/* Whether feedshim acts in this process at all, the order of start-up, and the entry and exit of
 * each hook's work. Runs on the program's threads. Start-up is under a pthread_once; no other
 * lock. */
#ifndef FEEDSHIM_HOOKS_SCOPE_H
#define FEEDSHIM_HOOKS_SCOPE_H

#include <errno.h>
#include <stdatomic.h>

#include "common/thread.h"
#include "driver/types.h"

struct scope {
    bool entered;
    int saved_errno;
    int *errno_at; /* cached: __errno_location would touch one more page of code */
};

extern atomic_bool scope_active;
extern THREAD_LOCAL struct scope scope_current;

/* The program has initialised CUDA. Reads the options and, unless the mode is off, starts. */
void scope_start(void);

/* From now on every call goes straight to the driver. A forked child has stopped too. */
void scope_stop(void);
bool scope_has_stopped(void);

/* False: call the driver and nothing else. That is so before the start, in mode off, in a forked
 * child, and for a call made from inside another hook. */
static inline bool scope_enter(void)
{
    if (!atomic_load_explicit(&scope_active, memory_order_acquire) || scope_current.entered)
        return false;
    if (!scope_current.errno_at)
        scope_current.errno_at = &errno;
    scope_current.entered = true;
    scope_current.saved_errno = *scope_current.errno_at;
    return true;
}

static inline CUresult scope_leave(CUresult result)
{
    *scope_current.errno_at = scope_current.saved_errno;
    scope_current.entered = false;
    return result;
}

#endif
