/* The one record that the process has begun to exit. From then on the driver may be shutting down,
 * so feedshim adds no driver call of its own, except to give back device memory that the program
 * asks for. Any thread; no lock. */
#ifndef FEEDSHIM_COMMON_EXIT_H
#define FEEDSHIM_COMMON_EXIT_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* When exit began, by clock_now_ns; 0 until then. Only exit_begin writes it. */
extern _Atomic uint64_t exit_began_ns;

/* Called by each of feedshim's exit handlers. The first call counts. */
void exit_begin(void);

/* On the main thread, has its exit() call `handler` first, ahead even of exit handlers that are
 * registered later. Does nothing on another thread. Takes the dynamic loader's lock. */
void exit_watch_main_thread(void (*handler)(void *unused));

static inline bool exit_has_begun(void)
{
    return atomic_load(&exit_began_ns) != 0;
}

#endif
