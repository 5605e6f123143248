/* A lease is one PyTorch storage's use of a block. Python turns it into a storage by DLPack, and
 * PyTorch ends it by calling its deleter: on any thread, perhaps without the GIL. So a block is
 * free as soon as nothing refers to it, and no Python runs then, where a Ctrl-C would be lost.
 *
 * `storage` is the address of PyTorch's StorageImpl. Everything here takes LOCK_ARENAS, and returns
 * NULL or -1 on failure. */
#ifndef FEEDSHIM_DATALOADER_TRANSPORT_LEASES_H
#define FEEDSHIM_DATALOADER_TRANSPORT_LEASES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct lease; /* starts with a DLManagedTensor of bytes */

/* In a worker: a block that holds a copy of `source`, or zeros, or else anything. */
struct lease *leases_take(size_t bytes, const void *source, bool is_zeroed);
/* In a worker: whether it took this storage's block. If so, leases_send counts a message that names
 * the block, and returns the block's number. */
bool leases_can_send(uintptr_t storage);
int leases_send(uintptr_t storage);
/* In the process that reads such a message. */
struct lease *leases_receive(uint64_t arena_id, unsigned block, size_t bytes);

/* Whether no other storage, in this process or another, has this one's block. */
bool leases_is_only_user(uintptr_t storage);

/* To send a storage on. The message names its block, and two processes that have the file open.
 * leases_send_on is false if the storage must move, as it would on stock for another strategy. */
enum {
    PLACE_INODE,
    PLACE_BLOCK,
    PLACE_USE,
    PLACE_SENDER,
    PLACE_OWNER = PLACE_SENDER + 2,
    PLACE_WORDS = PLACE_OWNER + 2
};
bool leases_send_on(uintptr_t storage, bool uses_names, uint64_t place[PLACE_WORDS]);
struct lease *leases_adopt(const uint64_t place[PLACE_WORDS], size_t bytes);
/* Just before os._exit, which frees no storage: another process may keep their file alive. */
void leases_end_all(void);

/* Returns a number that only this block has, in any process. */
uint64_t leases_set_storage(struct lease *lease, uintptr_t storage);
bool leases_has(uintptr_t storage);
/* With the GIL. Swaps the memory of a storage, which is at `data`, with that of a lease's storage,
 * as PyTorch does when it moves one into shared memory. False if PyTorch's layout is unknown. */
bool leases_swap(uintptr_t storage, uintptr_t data, uintptr_t lease_storage);

#endif
