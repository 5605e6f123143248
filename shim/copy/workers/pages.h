/* Takes the page faults of the program's memory ahead of a copy, without running a signal handler.
 *
 * A program may fill memory from its SIGSEGV or SIGBUS handler: it opens a block, then fills it.
 * That is right while one thread copies, but a second would read the block too early. So where such
 * a handler exists, each piece is faulted in by the kernel first, and a copy with a piece that
 * would raise a signal is left to the program's thread alone.
 *
 * Any thread, signal handlers included; no lock. These may change errno. */
#ifndef FEEDSHIM_COPY_WORKERS_PAGES_H
#define FEEDSHIM_COPY_WORKERS_PAGES_H

#include <stdbool.h>
#include <stddef.h>

#define HUGE_PAGE ((size_t)2 << 20)

enum access {
    ACCESS_READ,
    ACCESS_WRITE, /* only for bytes that the caller is about to overwrite */
};

/* Whether the process has a handler for SIGSEGV or SIGBUS. */
bool pages_have_handler(void);

/* One system call for many faults. False also before Linux 5.14. */
bool pages_populate(const char *start, size_t bytes, enum access access);

/* On any kernel. False if the access would raise a signal, or the kernel does not tell. The second
 * writes a few of `new_bytes`, which the caller is about to copy there. */
bool pages_check_read(const char *start, size_t bytes);
bool pages_check_write(char *start, size_t bytes, const char *new_bytes);

#endif
