#include "copy/batches/alias.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/options.h"
#include "copy/batches/proc_maps.h"
#include "copy/batches/reaper.h"
#include "copy/workers/layout.h"
#include "stats/stats.h"

/* A mapping keeps its file open, which locks and seals show: touch only files known to use neither.
 */
#define BATCH_PREFIX "/dev/shm/torch_"
#define MIN_BYTES MIB
#define MIN_BYTES_FOR_SLOW_LOOKUP (8 * MIB)
/* After this many sources in a row that were no batch, only every so many are looked up, unless
 * the look-up vanishes beside the copy. */
#define PATIENCE 16
#define ALWAYS_LOOK_UP_BYTES (64 * MIB)
#define REMEMBERED_FILES 256

/* Also held across fork, so that no child inherits an alias not yet marked. Taken before the
 * reapers' lock. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uint64_t seen_files[REMEMBERED_FILES];
static size_t seen_count;
static atomic_uint misses;
static bool is_supported;

static void lock_for_fork(void)
{
    pthread_mutex_lock(&lock);
}

static void unlock_after_fork(void)
{
    pthread_mutex_unlock(&lock);
}

/* Old kernels and sandboxes may answer with a mapping of other pages. */
static bool mremap_makes_aliases(void)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    volatile char *first =
        mmap(NULL, page, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (first == MAP_FAILED)
        return false;
    volatile char *second = mremap((void *)first, 0, page, MREMAP_MAYMOVE);
    bool works = second != MAP_FAILED && second != first;
    if (works) {
        *first = 1;
        works = *second == 1;
        munmap((void *)second, page);
    }
    munmap((void *)first, page);
    return works;
}

static void set_up(void)
{
    is_supported = mremap_makes_aliases() &&
                   pthread_atfork(lock_for_fork, unlock_after_fork, unlock_after_fork) == 0 &&
                   reaper_start();
}

/* mremap does not check that the range lies in one shared mapping, so this must. */
static bool find_batch(uint64_t source, size_t bytes, struct mapping *mapping)
{
    bool is_cheap = bytes >= ALWAYS_LOOK_UP_BYTES && !proc_maps_is_slow();
    unsigned missed = misses++;
    if (!is_cheap && missed > PATIENCE && missed % (PATIENCE + 1) != 0)
        return false;
    return proc_maps_find(source, bytes >= MIN_BYTES_FOR_SLOW_LOOKUP, mapping) &&
           mapping->is_shared && mapping->is_readable && source + bytes <= mapping->end &&
           strncmp(mapping->path, BATCH_PREFIX, sizeof BATCH_PREFIX - 1) == 0;
}

/* A long-lived tensor keeps its page tables; through a new alias it would fault in every time. */
static bool is_first_upload(const struct mapping *mapping)
{
    uint64_t file = mapping->inode;
    for (const char *c = mapping->path; *c && *c != ' '; c++) /* up to " (deleted)" */
        file = file * 131 + (unsigned char)*c;
    for (size_t i = 0; i < min_u64(seen_count, REMEMBERED_FILES); i++)
        if (seen_files[i] == file)
            return false;
    seen_files[seen_count++ % REMEMBERED_FILES] = file;
    return true;
}

static struct alias *map_alias(const struct mapping *mapping, uint64_t *source, size_t bytes)
{
    struct alias *alias = reaper_reserve(mapping->file_offset + mapping->end - mapping->start);
    if (!alias)
        return NULL;
    size_t lead = *source % (size_t)sysconf(_SC_PAGESIZE);
    char *original = as_pointer(*source - lead);
    char *address = mremap(original, 0, lead + bytes, MREMAP_MAYMOVE);
    if (address != MAP_FAILED && madvise(address, lead + bytes, MADV_DONTFORK) != 0) {
        munmap(address, lead + bytes);
        address = MAP_FAILED;
    }
    if (address == MAP_FAILED) {
        reaper_cancel(alias);
        return NULL;
    }
    alias->original = original;
    alias->address = address;
    alias->bytes = lead + bytes;
    *source = (uintptr_t)address + lead;
    stats_engine_event(ENGINE_ALIASED, bytes);
    return alias;
}

struct alias *alias_open(uint64_t *source, size_t bytes)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    struct mapping mapping;
    if (!options_get()->batch_alias || bytes < MIN_BYTES || !find_batch(*source, bytes, &mapping))
        return NULL;
    pthread_once(&once, set_up);
    if (!is_supported)
        return NULL;
    misses = 0;
    pthread_mutex_lock(&lock);
    struct alias *alias = is_first_upload(&mapping) ? map_alias(&mapping, source, bytes) : NULL;
    pthread_mutex_unlock(&lock);
    return alias;
}

void alias_close(struct alias *alias)
{
    reaper_hand_over(alias);
}
