/* Background threads (feedshim-reap) that unmap each alias once the program has unmapped the batch.
 * A held alias keeps its file's space in /dev/shm, so count, bytes and time are all bounded.
 *
 * The functions run on the program's thread that uploads. LOCK_REAPER guards the table of aliases,
 * and is not held while one is unmapped. */
#ifndef FEEDSHIM_COPY_BATCHES_REAPER_H
#define FEEDSHIM_COPY_BATCHES_REAPER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct alias {
    /* Set by whoever reserved it. */
    char *original; /* in the program's mapping */
    char *address;  /* the same page in the alias */
    size_t bytes;
    /* Private to reaper.c, under its lock. */
    enum {
        ALIAS_FREE,
        ALIAS_IN_USE, /* by an upload or a reaper */
        ALIAS_HELD,   /* waiting to be unmapped */
    } state;
    size_t file_bytes;
    uint64_t held_since_ns;
};

bool reaper_start(void);

/* NULL if a file of this size may not be held now. */
struct alias *reaper_reserve(size_t file_bytes);
/* Frees the entry of an alias that is not mapped. */
void reaper_release(struct alias *alias);
/* The reaper threads own the mapped alias from now on. */
void reaper_hand_over(struct alias *alias);

#endif
