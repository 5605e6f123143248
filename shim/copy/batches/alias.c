#include "copy/batches/alias.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/hash.h"
#include "common/lock.h"
#include "common/numbers.h"
#include "common/options.h"
#include "copy/batches/proc_maps.h"
#include "copy/batches/reaper.h"
#include "stats/stats.h"

/* An alias keeps its file open after the program has closed it, which a program that uses file
 * locks or seals would notice. So only PyTorch's batch files, which use neither, get one. */
#define BATCH_PREFIX "/dev/shm/torch_"
#define MIN_BYTES MIB
#define MIN_BYTES_FOR_SLOW_LOOKUP (8 * MIB)
/* After this many sources in a row that were not batches, only one in MAX_MISSES + 1 is looked up,
 * except in copies so large that the look-up's cost does not matter. */
#define MAX_MISSES 16
#define ALWAYS_LOOK_UP_BYTES (64 * MIB)
#define REMEMBERED_FILES 256

/* Guards seen_files. Also held across fork, so that no child inherits an alias between its mremap
 * and its MADV_DONTFORK. */
static struct lock lock = LOCK_INITIALIZER(LOCK_ALIAS);
static uint64_t seen_files[REMEMBERED_FILES];
static size_t seen_count;
static atomic_uint misses;
static bool is_supported;

static void lock_for_fork(void)
{
    lock_take(&lock);
}

static void unlock_after_fork(void)
{
    lock_release(&lock);
}

/* mremap with an old size of 0 should map the same pages a second time. Old kernels and sandboxes
 * may map other pages instead. */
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
    if (!is_cheap && missed > MAX_MISSES && missed % (MAX_MISSES + 1) != 0)
        return false;
    return proc_maps_find(source, bytes >= MIN_BYTES_FOR_SLOW_LOOKUP, mapping) &&
           mapping->is_shared && mapping->is_readable && source + bytes <= mapping->end &&
           strncmp(mapping->path, BATCH_PREFIX, sizeof BATCH_PREFIX - 1) == 0;
}

/* A tensor that is uploaded repeatedly is better read through the program's mapping, whose page
 * tables stay filled: each new alias would fault every page in again. */
static bool is_first_upload(const struct mapping *mapping)
{
    INVARIANT(lock_is_held(LOCK_ALIAS));
    size_t length = strcspn(mapping->path, " "); /* up to " (deleted)" */
    uint64_t file = hash_bytes(HASH_START, mapping->path, length) ^ mapping->inode;
    for (size_t i = 0; i < min_u64(seen_count, REMEMBERED_FILES); i++)
        if (seen_files[i] == file)
            return false;
    seen_files[seen_count++ % REMEMBERED_FILES] = file;
    return true;
}

static struct alias *map_alias(const struct mapping *mapping, uint64_t *source, size_t bytes)
{
    INVARIANT(mapping->start <= *source && *source + bytes <= mapping->end);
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
        reaper_release(alias);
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
    lock_take(&lock);
    struct alias *alias = is_first_upload(&mapping) ? map_alias(&mapping, source, bytes) : NULL;
    lock_release(&lock);
    return alias;
}

void alias_close(struct alias *alias)
{
    reaper_hand_over(alias);
}
