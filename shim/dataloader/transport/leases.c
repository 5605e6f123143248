#include "dataloader/transport/leases.h"

#include <errno.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/numbers.h"
#include "common/topology.h"
#include "copy/offers.h"
#include "dataloader/transport/arenas.h"
#include "dataloader/transport/blocks.h"

#define POPULATE_WRITE 23 /* MADV_POPULATE_WRITE, from Linux 5.14 */

struct lease {
    struct {
        char *data;
        int32_t device_type, device_id, dimensions;
        uint8_t type_code, type_bits;
        uint16_t lanes;
        int64_t *shape, *strides;
        uint64_t offset;
        void *context;
        void (*deleter)(struct lease *);
    } dlpack;
    int64_t bytes;
    uintptr_t storage;
    struct arena *arena;
    unsigned block;
    uint64_t user; /* or 0: the lease has a mapping of its own, which holds the block */
    pid_t process; /* that is counted as the user; a forked child is not */
};

/* PyTorch's StorageImpl starts with a virtual table, one or two words of reference counts, and then
 * a DataPtr: the address, a deleter and the deleter's argument. */
#define FIRST_DATA_WORD 2
#define LAST_DATA_WORD 3
#define DATA_POINTER_WORDS 3

static void *by_storage; /* a tsearch tree */

static int compare_storages(const void *one, const void *other)
{
    uintptr_t a = ((const struct lease *)one)->storage;
    uintptr_t b = ((const struct lease *)other)->storage;
    return (a > b) - (a < b);
}

static struct lease *find(uintptr_t storage)
{
    struct lease **node = tfind(&(struct lease){.storage = storage}, &by_storage, compare_storages);
    return node ? *node : NULL;
}

static void set_storage(struct lease *lease, uintptr_t storage)
{
    if (find(lease->storage) == lease)
        tdelete(lease, &by_storage, compare_storages);
    lease->storage = storage;
    if (storage)
        tsearch(lease, &by_storage, compare_storages);
}

static void end(struct lease *lease)
{
    ARENAS_LOCKED;
    struct arena *arena = lease->arena;
    set_storage(lease, 0);
    if (lease->user) {
        arena->mappings[lease->block].leases--;
        if (topology_limits_address_space())
            arena_unmap(arena, lease->block);
        if (lease->process == getpid())
            blocks_remove_user(arena, lease->block, lease->user);
    } else {
        munmap(lease->dlpack.data, (size_t)lease->bytes);
        blocks_check_hold(arena, lease->block);
    }
    arena->leases--;
    arenas_forget_if_unused(arena);
    free(lease);
}

static struct lease *begin(struct arena *arena, unsigned block, char *address, size_t bytes)
{
    struct lease *lease = address ? malloc(sizeof *lease) : NULL;
    if (!lease)
        return NULL;
    *lease = (struct lease){
        .dlpack = {.data = address,
                   .device_type = 1 /* CPU */,
                   .dimensions = 1,
                   .type_code = 1 /* unsigned */,
                   .type_bits = 8,
                   .lanes = 1,
                   .shape = &lease->bytes,
                   .deleter = end},
        .bytes = (int64_t)bytes,
        .arena = arena,
        .block = block,
    };
    arena->leases++;
    return lease;
}

/* The block has counted `user` already. */
static struct lease *begin_counted(struct arena *arena, unsigned block, size_t bytes, uint64_t user)
{
    struct lease *lease = begin(arena, block, arena_map(arena, block, bytes), bytes);
    if (!lease) {
        blocks_remove_user(arena, block, user);
        return NULL;
    }
    arena->mappings[block].leases++;
    lease->user = user;
    lease->process = getpid();
    return lease;
}

/* `kept` and `mapped`: how much of the block has pages already, and how much of that is mapped. */
static struct lease *take(size_t bytes, size_t *kept, size_t *mapped)
{
    ARENAS_LOCKED;
    struct arena *arena = arenas_own();
    int block = arena ? blocks_take(arena, bytes, kept) : -1;
    if (block < 0)
        return NULL;
    *mapped = min_u64(arena->mappings[block].length, *kept);
    return begin_counted(arena, block, bytes, USER_WORKER);
}

struct lease *leases_take(size_t bytes, const void *source, bool is_zeroed)
{
    size_t kept, mapped;
    struct lease *lease = take(bytes, &kept, &mapped);
    if (!lease)
        return NULL;
    int saved_errno = errno;
    /* Cheaper than a fault for each page, and a lack of memory is an error here, not a SIGBUS. */
    char *data = lease->dlpack.data;
    size_t start = mapped - mapped % (size_t)getpagesize();
    if (mapped < bytes && madvise(data + start, bytes - start, POPULATE_WRITE) != 0 &&
        (errno == ENOMEM || errno == EFAULT)) {
        end(lease);
        lease = NULL;
    } else if (source) {
        memcpy(data, source, bytes);
    } else if (is_zeroed) {
        memset(data, 0, min_u64(kept, bytes));
    }
    errno = saved_errno;
    return lease;
}

bool leases_can_send(uintptr_t storage)
{
    ARENAS_LOCKED;
    const struct lease *lease = find(storage);
    return lease && lease->user == USER_WORKER && lease->arena == arenas_own();
}

int leases_send(uintptr_t storage)
{
    ARENAS_LOCKED;
    struct lease *lease = find(storage);
    if (lease)
        blocks_add_user(lease->arena, lease->block, USER_MESSAGE);
    return lease ? (int)lease->block : -1;
}

struct lease *leases_receive(uint64_t arena_id, unsigned block, size_t bytes)
{
    ARENAS_LOCKED;
    struct arena *arena = arenas_find(arena_id);
    return arena && blocks_receive(arena, block, USER_MESSAGE)
               ? begin_counted(arena, block, bytes, USER_RECEIVER)
               : NULL;
}

bool leases_is_only_user(uintptr_t storage)
{
    ARENAS_LOCKED;
    const struct lease *lease = find(storage);
    return lease && lease->user && blocks_has_one_user(lease->arena, lease->block);
}

bool leases_send_on(uintptr_t storage, bool uses_names, uint64_t place[PLACE_WORDS])
{
    ARENAS_LOCKED;
    const struct lease *lease = find(storage);
    struct arena *arena = lease ? lease->arena : NULL;
    struct block *block = arena ? &arena->table->blocks[lease->block] : NULL;
    if (!block || block->is_named != uses_names || !arena_can_be_opened(arena))
        return false;
    bool is_owner = arena->table->owner == getpid();
    if (!is_owner && !arena->sender_hold)
        arena->sender_hold = arena_map_hold(arena, ARENA_SENDERS);
    block->owners_messages += is_owner;
    if (!(is_owner || arena->sender_hold) || !blocks_add_user(arena, lease->block, USER_SENT_ON))
        return false;
    offers_sharings++;
    arena->table->was_sent_on = true;
    uint64_t words[PLACE_WORDS] = {arena->inode,
                                   lease->block,
                                   block->uses,
                                   getpid(),
                                   arena->descriptor,
                                   arena->table->owner,
                                   arena->table->owners_descriptor};
    memcpy(place, words, sizeof words);
    return true;
}

struct lease *leases_adopt(const uint64_t place[PLACE_WORDS], size_t bytes)
{
    ARENAS_LOCKED;
    unsigned block = (unsigned)place[PLACE_BLOCK];
    struct arena *arena = NULL;
    for (int i = PLACE_SENDER; !arena && i < PLACE_WORDS; i += 2)
        arena = arenas_of_file(place[PLACE_INODE], (pid_t)place[i], (int)place[i + 1]);
    if (!arena)
        return NULL;
    struct lease *lease = NULL;
    struct block *shared = &arena->table->blocks[block];
    if (shared->uses == place[PLACE_USE] && blocks_receive(arena, block, USER_SENT_ON)) {
        shared->owners_messages -= place[PLACE_SENDER] == place[PLACE_OWNER];
        /* This process may end without a word, so it takes a hold in place of the count. */
        int holder = arena_new_holder(arena);
        if (shared->uses == place[PLACE_USE] && arena_hold(holder, block, 1))
            lease = begin(arena, block, arena_map_new(holder, block, bytes), bytes);
        close(holder);
        blocks_remove_user(arena, block, USER_RECEIVER);
    }
    arenas_forget_if_unused(arena);
    return lease;
}

static void stop_counting(const void *node, VISIT visit, int depth)
{
    (void)depth;
    struct lease *lease = *(struct lease *const *)node;
    if ((visit == leaf || visit == postorder) && lease->process == getpid()) {
        lease->process = 0;
        blocks_remove_user(lease->arena, lease->block, lease->user);
    }
}

void leases_end_all(void)
{
    ARENAS_LOCKED;
    arenas_close_all();
    twalk(by_storage, stop_counting);
}

uint64_t leases_set_storage(struct lease *lease, uintptr_t storage)
{
    ARENAS_LOCKED;
    set_storage(lease, storage);
    return lease->arena->inode * ARENA_BLOCKS + lease->block;
}

bool leases_has(uintptr_t storage)
{
    ARENAS_LOCKED;
    return find(storage) != NULL;
}

bool leases_swap(uintptr_t storage, uintptr_t data, uintptr_t lease_storage)
{
    uintptr_t *old = as_pointer(storage), *new = as_pointer(lease_storage);
    ARENAS_LOCKED;
    struct lease *lease = find(lease_storage);
    size_t word = old[FIRST_DATA_WORD] == data ? FIRST_DATA_WORD : LAST_DATA_WORD;
    bool is_known = lease && old[word] == data && new[word] == (uintptr_t)lease->dlpack.data;
    for (size_t i = word; is_known && i < word + DATA_POINTER_WORDS; i++) {
        uintptr_t kept = old[i];
        old[i] = new[i];
        new[i] = kept;
    }
    if (is_known)
        set_storage(lease, storage);
    return is_known;
}
