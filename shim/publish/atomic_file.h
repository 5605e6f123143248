/* A file that one process rewrites atomically, and that no other takes from it while it lives. */
#ifndef FEEDSHIM_PUBLISH_ATOMIC_FILE_H
#define FEEDSHIM_PUBLISH_ATOMIC_FILE_H

#include <limits.h>
#include <stdbool.h>
#include <time.h>

#include "report/model.h"

struct target {
    char path[PATH_MAX]; /* absolute; empty: not wanted */
    bool makes_folders;
    bool is_claimed;
    struct timespec opened_at; /* a file changed since then is another process's */
    void *holder;              /* a mapping that keeps the file locked without a descriptor */
};

/* Writes the content and returns 0 or an error number. */
typedef int target_content_fn(int descriptor, const struct report *report);

/* Fixes the path, and touches no file. */
void target_open(struct target *target, const char *path, bool makes_folders);

/* Whether it is a terminal, pipe or the like, which can only be appended to: once, at exit. */
bool target_is_stream(const struct target *target);

/* Returns 0 or an error number. If the path turns out to be another process's, it gets this one's
 * id before its extension, from then on. */
int target_write(struct target *target, target_content_fn *content, const struct report *report);

#endif
