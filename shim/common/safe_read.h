/* Reads memory of this process that another thread may be changing or freeing. The kernel makes the
 * copy, so a bad address is an error and never a fault. Any thread, no lock. */
#ifndef FEEDSHIM_COMMON_SAFE_READ_H
#define FEEDSHIM_COMMON_SAFE_READ_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* False unless all of it was read; always, where a sandbox denies process_vm_readv. Changes errno.
 * Not for a forked child. */
bool safe_read(void *to, uintptr_t from, size_t size);

/* The pointer-sized word at `from`, or 0. */
uintptr_t safe_read_word(uintptr_t from);

#endif
