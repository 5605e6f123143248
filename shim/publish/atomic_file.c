#include "publish/atomic_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/file_access.h"
#include "common/numbers.h"
#include "common/path_pattern.h"

#define NAMES_TO_TRY 1000
#define FILE_CLOCK_TICK_NS (10 * NS_PER_MS)

void atomic_file_open(struct atomic_file *file, const char *path, bool makes_folders)
{
    if ((size_t)snprintf(file->path, sizeof file->path, "%s", path) >= sizeof file->path)
        file->path[0] = '\0';
    file->makes_folders = makes_folders;
    file->opened_at_ns = clock_now_ns();
}

bool atomic_file_is_stream(const struct atomic_file *file)
{
    /* These may lead to a regular file, the job's log, which must not be replaced. */
    static const char *const descriptors[] = {"/dev/std", "/dev/fd/", "/proc/self/fd/"};
    for (size_t i = 0; i < sizeof descriptors / sizeof *descriptors; i++)
        if (strncmp(file->path, descriptors[i], strlen(descriptors[i])) == 0)
            return true;
    struct stat status;
    return stat(file->path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode);
}

static int append(const char *path, atomic_file_content_fn *content, const struct report *report)
{
    int descriptor = open(path, O_WRONLY | O_APPEND | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (descriptor < 0)
        return errno;
    int error = content(descriptor, report);
    close(descriptor);
    return error;
}

/* Creates the draft in the folder of `path`. Its name is short, hidden, and does not end in .json,
 * so that nothing takes it for a report. */
static int create_beside(const char *path, uint64_t pid, char *draft)
{
    int folder_length = (int)(strrchr(path, '/') - path);
    for (unsigned attempt = 0; attempt < NAMES_TO_TRY; attempt++) {
        if (snprintf(draft, PATH_MAX, "%.*s/.feedshim-%" PRIu64 "-%u.tmp", folder_length, path, pid,
                     attempt) >= PATH_MAX) {
            errno = ENAMETOOLONG;
            return -1;
        }
        int descriptor = file_access_create_draft(draft, path);
        if (descriptor >= 0 || errno != EEXIST)
            return descriptor;
    }
    return -1;
}

/* Marks the file as a live process's with flock. That lasts as long as the open file, which the
 * returned mapping keeps open without a descriptor. */
static void *hold(int descriptor)
{
    if (flock(descriptor, LOCK_EX | LOCK_NB) != 0)
        return NULL;
    void *holder = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE, descriptor, 0);
    if (holder == MAP_FAILED)
        return NULL;
    madvise(holder, 1, MADV_DONTFORK);
    return holder;
}

static uint64_t changed_at_ns(const struct stat *status)
{
    return (uint64_t)status->st_ctim.tv_sec * NS_PER_S + (uint64_t)status->st_ctim.tv_nsec;
}

/* When the file was opened, by the clock of the file system, which may be a server's and differ
 * from ours. The draft has just been stamped by it. Errs late, so that the last run's file is not
 * kept. */
static uint64_t opened_by_their_clock(const char *draft, uint64_t age_ns)
{
    struct stat status;
    return stat(draft, &status) == 0
               ? excess_u64(changed_at_ns(&status) + FILE_CLOCK_TICK_NS, age_ns)
               : 0;
}

/* The draft was made for the path that the user gave, and this may be one with a process id. */
static int replace_stale(const char *draft, const char *path)
{
    int descriptor = open(draft, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    if (descriptor < 0)
        return errno;
    file_access_copy(path, descriptor);
    close(descriptor);
    return rename(draft, path) == 0 ? 0 : errno;
}

/* Puts the draft at `path` unless that would replace the file of a process that is alive, or was
 * after `since_ns`: EEXIST then. */
static int take(const char *draft, const char *path, uint64_t since_ns)
{
    if (link(draft, path) == 0) {
        unlink(draft);
        return 0;
    }
    int old = open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC);
    if (old < 0 && errno != ENOENT)
        return errno;
    struct stat opened;
    struct stat named;
    bool is_taken = old >= 0 && ((flock(old, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) ||
                                 fstat(old, &opened) != 0 || stat(path, &named) != 0 ||
                                 opened.st_ino != named.st_ino ||
                                 (opened.st_size && changed_at_ns(&opened) > since_ns));
    int error = is_taken ? EEXIST : replace_stale(draft, path);
    if (old >= 0)
        close(old);
    return error;
}

static int claim(struct atomic_file *file, const char *draft, uint64_t pid, uint64_t since_ns)
{
    const char *name = strrchr(file->path, '/') + 1;
    const char *dot = strrchr(name, '.');
    const char *extension = dot && dot != name ? dot : name + strlen(name);
    int stem_length = (int)(extension - file->path);
    static char path[PATH_MAX];
    memcpy(path, file->path, sizeof path);

    int error;
    /* Processes on other nodes or in other containers may have the same id. */
    for (unsigned attempt = 0;
         (error = take(draft, path, since_ns)) == EEXIST && attempt < NAMES_TO_TRY; attempt++) {
        if (snprintf(path, sizeof path, "%.*s.%" PRIu64 "%s%.0u%s", stem_length, file->path, pid,
                     attempt ? "-" : "", attempt, extension) >= PATH_MAX)
            return ENAMETOOLONG;
    }
    if (!error) {
        memcpy(file->path, path, sizeof path);
        file->is_claimed = true;
    }
    return error;
}

static int replace(struct atomic_file *file, atomic_file_content_fn *content,
                   const struct report *report)
{
    static char draft[PATH_MAX];
    uint64_t age_ns = clock_now_ns() - file->opened_at_ns;
    int descriptor = create_beside(file->path, report->pid, draft);
    if (descriptor < 0)
        return errno;
    int error = content(descriptor, report);
    void *holder = hold(descriptor);
    if (close(descriptor) != 0 && !error)
        error = errno;
    if (!error && !file->is_claimed)
        error = claim(file, draft, report->pid, opened_by_their_clock(draft, age_ns));
    else if (!error && rename(draft, file->path) != 0)
        error = errno;

    void *unneeded = error ? holder : file->holder;
    if (unneeded)
        munmap(unneeded, 1);
    if (error)
        unlink(draft);
    else
        file->holder = holder;
    return error;
}

int atomic_file_write(struct atomic_file *file, atomic_file_content_fn *content,
                      const struct report *report)
{
    if (atomic_file_is_stream(file))
        return append(file->path, content, report);
    /* A rename would replace a symbolic link, not its file. */
    static char resolved[PATH_MAX];
    if (!file->is_claimed && realpath(file->path, resolved))
        memcpy(file->path, resolved, sizeof resolved);
    int error = file->makes_folders ? path_pattern_make_parents(file->path) : 0;
    return error ? error : replace(file, content, report);
}
