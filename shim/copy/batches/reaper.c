#include "copy/batches/reaper.h"

#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/statvfs.h>

#include "common/clock.h"
#include "common/lock.h"
#include "common/numbers.h"
#include "common/thread.h"

/* Unmapping a batch takes about as long as a fast training step, so one thread would lag. */
#define REAPERS 3
#define MAX_ALIASES 8
#define MAX_HELD_BYTES (2048 * MIB)
#define MAX_HELD_SHARE 8 /* of /dev/shm */
#define MAX_HOLD_NS (500 * NS_PER_MS)
#define POLL_NS (4 * NS_PER_MS)
#define CLEAR_STEP (4 * MIB)

static struct lock lock = LOCK_INITIALIZER(LOCK_REAPER);
static pthread_cond_t handed_over = PTHREAD_COND_INITIALIZER;
static struct alias aliases[MAX_ALIASES];
static size_t held_bytes;
static bool has_poller;

/* The bytes that may be held: none once /dev/shm is half full. */
static size_t held_bytes_limit(void)
{
    struct statvfs shm;
    if (statvfs("/dev/shm", &shm) != 0 || shm.f_bavail < shm.f_blocks / 2)
        return 0;
    return min_u64(shm.f_blocks / MAX_HELD_SHARE * shm.f_frsize, MAX_HELD_BYTES);
}

/* Whether the program's own mapping of the batch is gone: its address is unmapped, or holds a later
 * batch. A wrong guess costs only time. */
static bool program_has_unmapped(const struct alias *alias)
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
    INVARIANT(lock_is_held(LOCK_REAPER));
    *holds_any = false;
    for (struct alias *alias = aliases; alias < aliases + MAX_ALIASES; alias++) {
        if (alias->state != ALIAS_HELD)
            continue;
        *holds_any = true;
        if (clock_now_ns() - alias->held_since_ns > MAX_HOLD_NS ||
            held_bytes > held_bytes_limit() || program_has_unmapped(alias))
            return alias;
    }
    return NULL;
}

/* Returns the next alias to unmap. One thread polls; the others sleep until it has found one. */
static struct alias *await_due(void)
{
    lock_take(&lock);
    while (has_poller)
        pthread_cond_wait(&handed_over, &lock.mutex);
    has_poller = true;
    struct alias *alias;
    bool holds_any;
    while (!(alias = find_due(&holds_any))) {
        if (holds_any) {
            lock_release(&lock);
            nanosleep(&(struct timespec){.tv_nsec = POLL_NS}, NULL);
            lock_take(&lock);
        } else {
            pthread_cond_wait(&handed_over, &lock.mutex);
        }
    }
    alias->state = ALIAS_IN_USE;
    has_poller = false;
    pthread_cond_signal(&handed_over);
    lock_release(&lock);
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
        reaper_release(alias);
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
    size_t allowed = held_bytes_limit();
    struct alias *reserved = NULL;
    lock_take(&lock);
    for (size_t i = 0; i < MAX_ALIASES && !reserved && held_bytes + file_bytes <= allowed; i++)
        if (aliases[i].state == ALIAS_FREE)
            reserved = &aliases[i];
    if (reserved) {
        *reserved = (struct alias){.state = ALIAS_IN_USE, .file_bytes = file_bytes};
        held_bytes += file_bytes;
    }
    lock_release(&lock);
    return reserved;
}

void reaper_release(struct alias *alias)
{
    lock_take(&lock);
    INVARIANT(alias->state == ALIAS_IN_USE && held_bytes >= alias->file_bytes);
    held_bytes -= alias->file_bytes;
    alias->state = ALIAS_FREE;
    lock_release(&lock);
}

void reaper_hand_over(struct alias *alias)
{
    lock_take(&lock);
    INVARIANT(alias->state == ALIAS_IN_USE && alias->address);
    alias->state = ALIAS_HELD;
    alias->held_since_ns = clock_now_ns();
    pthread_cond_broadcast(&handed_over);
    lock_release(&lock);
}
