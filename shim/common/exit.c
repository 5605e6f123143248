#include "common/exit.h"

#include <sys/syscall.h>
#include <unistd.h>

#include "common/clock.h"

_Atomic uint64_t exit_began_ns;

void exit_begin(void)
{
    uint64_t not_yet = 0;
    atomic_compare_exchange_strong(&exit_began_ns, &not_yet, clock_now_ns());
}

/* What a C++ compiler calls for a thread_local object's destructor. No header declares it. */
// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
int __cxa_thread_atexit_impl(void (*destructor)(void *), void *object, void *in_library);
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

/* exit() runs its caller's thread-local destructors first. Other threads also run theirs when they
 * merely end; the main thread does not. */
void exit_watch_main_thread(void (*handler)(void *unused))
{
    if (syscall(SYS_gettid) == getpid())
        __cxa_thread_atexit_impl(handler, NULL, (void *)&exit_began_ns);
}
