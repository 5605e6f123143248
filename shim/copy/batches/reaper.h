/* Background threads that unmap aliases once the program has let go of the batch. A held alias
 * keeps its file's space in /dev/shm, so count, bytes and time are all bounded. */
#ifndef FEEDSHIM_COPY_BATCHES_REAPER_H
#define FEEDSHIM_COPY_BATCHES_REAPER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct alias {
    /* Set by whoever reserved it. */
    char *original;
    char *address;
    size_t bytes;
    /* The reapers'. */
    enum {
        ALIAS_FREE,
        ALIAS_IN_USE, /* by an upload or a reaper */
        ALIAS_HELD,
    } state;
    size_t file_bytes;
    uint64_t held_since_ns;
};

bool reaper_start(void);

/* NULL if a file of this size may not be held now. */
struct alias *reaper_reserve(size_t file_bytes);
void reaper_cancel(struct alias *alias);
void reaper_hand_over(struct alias *alias);

#endif
