#include "copy/batches/reaper.h"

#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/statvfs.h>

#include "common/clock.h"
#include "common/thread.h"
#include "copy/workers/layout.h"

/* Tearing a batch down takes about as long as a fast training step: one thread would fall behind.
 */
#define REAPERS 3
#define MAX_ALIASES 8
#define MAX_HELD_BYTES (2048 * MIB)
#define MAX_HELD_SHARE 8 /* of /dev/shm */
#define MAX_HOLD_NS (500 * NS_PER_MS)
#define POLL_NS (4 * NS_PER_MS)
#define CLEAR_STEP (4 * MIB)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* a leaf */
static pthread_cond_t handed_over = PTHREAD_COND_INITIALIZER;
static struct alias aliases[MAX_ALIASES];
static size_t held_bytes;
static bool has_watcher;

/* The bytes that may be held: none once /dev/shm is half full. */
static size_t allowance(void)
{
    struct statvfs shm;
    if (statvfs("/dev/shm", &shm) != 0 || shm.f_bavail < shm.f_blocks / 2)
        return 0;
    return min_u64(shm.f_blocks / MAX_HELD_SHARE * shm.f_frsize, MAX_HELD_BYTES);
}

/* Its address is unmapped, or holds a later batch. A wrong guess costs only time. */
static bool program_has_let_go(const struct alias *alias)
{
    for (const struct alias *other = aliases; other < aliases + MAX_ALIASES; other++)
        if (other->state == ALIAS_HELD && other->held_since_ns > alias->held_since_ns &&
            other->original < alias->original + alias->bytes &&
            alias->original < other->original + other->bytes)
            return true;
    return msync(alias->original, 1, MS_ASYNC) != 0 && errno == ENOMEM;
}

static struct alias *find_due(bool *holds_any)
{
    *holds_any = false;
    for (struct alias *alias = aliases; alias < aliases + MAX_ALIASES; alias++) {
        if (alias->state != ALIAS_HELD)
            continue;
        *holds_any = true;
        if (clock_now_ns() - alias->held_since_ns > MAX_HOLD_NS || held_bytes > allowance() ||
            program_has_let_go(alias))
            return alias;
    }
    return NULL;
}

/* One thread polls; the others sleep until it has found work. */
static struct alias *await_due(void)
{
    pthread_mutex_lock(&lock);
    while (has_watcher)
        pthread_cond_wait(&handed_over, &lock);
    has_watcher = true;
    struct alias *alias;
    bool holds_any;
    while (!(alias = find_due(&holds_any))) {
        if (holds_any) {
            pthread_mutex_unlock(&lock);
            nanosleep(&(struct timespec){.tv_nsec = POLL_NS}, NULL);
            pthread_mutex_lock(&lock);
        } else {
            pthread_cond_wait(&handed_over, &lock);
        }
    }
    alias->state = ALIAS_IN_USE;
    has_watcher = false;
    pthread_cond_signal(&handed_over);
    pthread_mutex_unlock(&lock);
    return alias;
}

static void *reap(void *unused)
{
    (void)unused;
    for (;;) {
        struct alias *alias = await_due();
        /* In steps, since one long munmap would stall every mmap of the program's. On a shared
         * mapping this clears page tables and leaves the data. */
        for (size_t done = 0; done < alias->bytes; done += CLEAR_STEP)
            madvise(alias->address + done, min_u64(CLEAR_STEP, alias->bytes - done), MADV_DONTNEED);
        munmap(alias->address, alias->bytes);
        reaper_cancel(alias);
    }
    return NULL;
}

bool reaper_start(void)
{
    size_t started = 0;
    while (started < REAPERS && thread_start("feedshim-reap", reap, NULL))
        started++;
    return started > 0;
}

struct alias *reaper_reserve(size_t file_bytes)
{
    size_t allowed = allowance();
    struct alias *reserved = NULL;
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < MAX_ALIASES && !reserved && held_bytes + file_bytes <= allowed; i++)
        if (aliases[i].state == ALIAS_FREE)
            reserved = &aliases[i];
    if (reserved) {
        *reserved = (struct alias){.state = ALIAS_IN_USE, .file_bytes = file_bytes};
        held_bytes += file_bytes;
    }
    pthread_mutex_unlock(&lock);
    return reserved;
}

void reaper_cancel(struct alias *alias)
{
    pthread_mutex_lock(&lock);
    held_bytes -= alias->file_bytes;
    alias->state = ALIAS_FREE;
    pthread_mutex_unlock(&lock);
}

void reaper_hand_over(struct alias *alias)
{
    pthread_mutex_lock(&lock);
    alias->state = ALIAS_HELD;
    alias->held_since_ns = clock_now_ns();
    pthread_cond_broadcast(&handed_over);
    pthread_mutex_unlock(&lock);
}
