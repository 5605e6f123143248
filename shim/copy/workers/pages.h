/* Takes the page faults of the program's memory ahead of a copy, without running a signal handler.
 *
 * A program may fill memory from its SIGSEGV or SIGBUS handler: it opens a block, then fills it.
 * That is right while one thread copies, but a second would read the block too early. So where such
 * a handler exists, each piece is faulted in by the kernel first, and a copy with a piece that
 * would raise a signal is left to the program's thread alone. So is memory behind a protection key
 * that this thread has opened and the workers have not.
 *
 * Any thread, signal handlers included; no lock. These may change errno. */
#ifndef FEEDSHIM_COPY_WORKERS_PAGES_H
#define FEEDSHIM_COPY_WORKERS_PAGES_H

#include <stdbool.h>
#include <stddef.h>

#include "copy/workers/layout.h"

#define HUGE_PAGE ((size_t)2 << 20)

enum access {
    ACCESS_READ,
    ACCESS_WRITE, /* only for bytes that the caller is about to overwrite */
};

/* Once, before any copy. */
void pages_start(void);

/* Whether the process has a handler for SIGSEGV or SIGBUS, or this thread has opened a key. */
bool pages_need_checking(void);

/* One system call for many faults. False also before Linux 5.14. */
bool pages_populate(const char *start, size_t bytes, enum access access);

/* On any kernel. False if the access would raise a signal, or the kernel does not tell. The second
 * writes a few of `new_bytes`, which the caller is about to copy there. `start` is an offset in the
 * layout, whose rows ascend. Padding is not touched. */
bool pages_check_read(const struct layout *memory, size_t start, size_t bytes);
bool pages_check_write(const struct layout *memory, size_t start, size_t bytes,
                       const char *new_bytes);

#endif
