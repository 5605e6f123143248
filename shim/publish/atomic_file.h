/* A file that one process rewrites atomically, by renaming a draft over it, and that no other
 * feedshim process replaces while this one lives. Written only under LOCK_REPORT_FILES, which
 * guards the static buffers. */
#ifndef FEEDSHIM_PUBLISH_ATOMIC_FILE_H
#define FEEDSHIM_PUBLISH_ATOMIC_FILE_H

#include <limits.h>
#include <stdbool.h>

#include "report/model.h"

struct atomic_file {
    char path[PATH_MAX]; /* absolute; empty: not wanted */
    bool makes_folders;
    bool is_claimed;
    uint64_t opened_at_ns; /* a file changed since then is another process's */
    void *holder;          /* a mapping that keeps the file locked without a descriptor */
};

/* Writes the content and returns 0 or an error number. */
typedef int atomic_file_content_fn(int descriptor, const struct report *report);

/* Fixes the path, and touches no file. */
void atomic_file_open(struct atomic_file *file, const char *path, bool makes_folders);

/* Whether it is a terminal, pipe or the like, which can only be appended to: once, at exit. */
bool atomic_file_is_stream(const struct atomic_file *file);

/* Returns 0 or an error number. If the path turns out to be another process's, it gets this one's
 * id before its extension, from then on. */
int atomic_file_write(struct atomic_file *file, atomic_file_content_fn *content,
                      const struct report *report);

#endif
