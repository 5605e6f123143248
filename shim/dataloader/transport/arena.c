#include "dataloader/transport/arena.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/numbers.h"
#include "copy/pools/aliases.h"

#define HUGE_PAGE (2 * MIB)

static off_t offset_of(unsigned block)
{
    return (off_t)(((uint64_t)block + 1) * ARENA_BLOCK_STRIDE);
}

static void *map_shared(int descriptor, off_t offset, size_t bytes)
{
    void *address = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, offset);
    if (address == MAP_FAILED)
        return NULL;
    if (bytes <
        HUGE_PAGE) /* else, where shared memory gets huge pages, a label takes a whole one */
        madvise(address, bytes, MADV_NOHUGEPAGE);
    return address;
}

/* -1 if the program has closed it, as a forked child may: the number could be another file's. */
static int descriptor_of(const struct arena *arena)
{
    struct stat status;
    bool is_ours = fstat(arena->descriptor, &status) == 0 && status.st_ino == arena->inode &&
                   status.st_size == offset_of(ARENA_BLOCKS);
    return is_ours ? arena->descriptor : -1;
}

/* Unlike dup, this makes a new open file description. `process` 0 is this one. It looks first: the
 * process may have ended, and its number be another's. */
static int reopen(pid_t process, int descriptor, ino_t inode)
{
    char path[48];
    struct stat status;
    if (process)
        snprintf(path, sizeof path, "/proc/%d/fd/%d", process, descriptor);
    else
        snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
    bool is_arena = stat(path, &status) == 0 && status.st_size == offset_of(ARENA_BLOCKS) &&
                    (inode == 0 || status.st_ino == inode);
    return is_arena ? open(path, O_RDWR | O_CLOEXEC) : -1;
}

/* Takes over the descriptor. */
static struct arena *attach(int descriptor)
{
    struct stat status;
    if (descriptor < 0)
        return NULL;
    struct arena *arena = fstat(descriptor, &status) == 0 ? calloc(1, sizeof *arena) : NULL;
    if (arena && (arena->table = map_shared(descriptor, 0, sizeof *arena->table))) {
        arena->descriptor = descriptor;
        arena->inode = status.st_ino;
        return arena;
    }
    free(arena);
    close(descriptor);
    return NULL;
}

struct arena *arena_create(void)
{
    /* The file is almost all holes, but its length counts against ulimit -f, with a signal. */
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur < (rlim_t)offset_of(ARENA_BLOCKS))
        return NULL;
    int descriptor = memfd_create("feedshim", MFD_CLOEXEC);
    if (descriptor >= 0 && ftruncate(descriptor, offset_of(ARENA_BLOCKS)) != 0) {
        close(descriptor);
        return NULL;
    }
    return attach(descriptor);
}

struct arena *arena_open(pid_t process, int descriptor, ino_t inode)
{
    return attach(reopen(process, descriptor, inode));
}

bool arena_can_be_opened(const struct arena *arena)
{
    int descriptor = reopen(getpid(), arena->descriptor, arena->inode);
    return close(descriptor) == 0 && prctl(PR_GET_DUMPABLE) == 1;
}

void arena_destroy(struct arena *arena)
{
    for (unsigned block = 0; block < arena->table->block_count; block++)
        arena_unmap(arena, block);
    if (arena->sender_hold)
        munmap(arena->sender_hold, 1);
    munmap(arena->table, sizeof *arena->table);
    close(descriptor_of(arena));
    free(arena);
}

char *arena_map_new(int descriptor, unsigned block, size_t bytes)
{
    return map_shared(descriptor, offset_of(block), bytes);
}

char *arena_map(struct arena *arena, unsigned block, size_t bytes)
{
    struct mapping *mapping = &arena->mappings[block];
    if (mapping->length >= bytes)
        return mapping->address;
    if (mapping->address)
        aliases_drop((uintptr_t)mapping->address);
    char *address = mapping->address
                        ? mremap(mapping->address, mapping->length, bytes, MREMAP_MAYMOVE)
                        : arena_map_new(descriptor_of(arena), block, bytes);
    if (!address || address == MAP_FAILED)
        return NULL;
    mapping->length = bytes;
    return mapping->address = address;
}

void arena_unmap(struct arena *arena, unsigned block)
{
    struct mapping *mapping = &arena->mappings[block];
    if (mapping->address && mapping->leases == 0) {
        aliases_drop((uintptr_t)mapping->address);
        munmap(mapping->address, mapping->length);
        *mapping = (struct mapping){0};
    }
}

void arena_free_pages(struct arena *arena, unsigned block, uint64_t from)
{
    fallocate(descriptor_of(arena), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
              offset_of(block) + (off_t)from, (off_t)(ARENA_BLOCK_STRIDE - from));
}

int arena_new_holder(const struct arena *arena)
{
    return reopen(0, arena->descriptor, arena->inode);
}

/* Byte n stands for block n, so that the kernel merges the locks of neighbours. */
bool arena_hold(int holder, unsigned first_block, unsigned count)
{
    struct flock lock = {.l_type = F_RDLCK, .l_start = first_block, .l_len = count};
    return fcntl(holder, F_OFD_SETLK, &lock) == 0;
}

void *arena_map_hold(const struct arena *arena, unsigned block)
{
    int holder = arena_new_holder(arena);
    void *hold = arena_hold(holder, block, 1) ? map_shared(holder, 0, 1) : NULL;
    close(holder);
    return hold;
}

bool arena_is_held(const struct arena *arena, unsigned block)
{
    struct flock lock = {.l_type = F_WRLCK, .l_start = block, .l_len = 1};
    return fcntl(descriptor_of(arena), F_OFD_GETLK, &lock) != 0 || lock.l_type != F_UNLCK;
}
