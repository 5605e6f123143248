/* A block is the memory of one storage. This is its state machine, which all processes of an arena
 * run on one atomic word:
 *
 *     EMPTY --take--> IN USE --last user leaves--> HELD   another process still maps it
 *       ^               ^                       |    |
 *       |               +----take---- IDLE <----+<---+
 *       +------its pages are freed-----+--------+
 *
 * A block IN USE counts its users. The process that takes the count to zero, or takes a block out
 * of IDLE or HELD, has it to itself until it stores the next state. A process that dies
 * loses at most the blocks that it had. The caller holds LOCK_ARENAS. */
#ifndef FEEDSHIM_DATALOADER_TRANSPORT_BLOCKS_H
#define FEEDSHIM_DATALOADER_TRANSPORT_BLOCKS_H

#include "dataloader/transport/arena.h"

/* One user of each kind, in a block's state. */
#define USER_WORKER UINT64_C(1)           /* the worker's storage */
#define USER_MESSAGE (UINT64_C(1) << 1)   /* a message on its way to the training process */
#define USER_SENT_ON (UINT64_C(1) << 16)  /* a message of the program's, to any other process */
#define USER_RECEIVER (UINT64_C(1) << 36) /* a storage that was made from either */

/* For the worker, which becomes the block's one user. Returns -1 if the arena is full or closed.
 * `kept_bytes`: how much of the block has pages from an earlier use. */
int blocks_take(struct arena *arena, size_t bytes, size_t *kept_bytes);
/* For a process that uses or holds the block already. False if it is stuck with one that died. */
bool blocks_add_user(struct arena *arena, unsigned block, uint64_t user);
/* Turns a message of this kind into a USER_RECEIVER. False if there is none. */
bool blocks_receive(struct arena *arena, unsigned block, uint64_t message);
void blocks_remove_user(struct arena *arena, unsigned block, uint64_t user);
bool blocks_are_being_sent_on(const struct arena *arena);
/* A receiver, and no hold. */
bool blocks_has_one_user(const struct arena *arena, unsigned block);
/* After a hold on the block has ended. */
void blocks_check_hold(struct arena *arena, unsigned block);

/* From now on idle blocks may take this much memory. Frees the excess, blocks that have long been
 * idle, and blocks whose holds have ended. Returns whether any block is held or in use. */
bool blocks_trim(struct arena *arena, uint64_t most_idle_bytes);
/* No message will be read any more. Drops those, and the worker's storages if it has ended. */
void blocks_drop_messages(struct arena *arena, bool has_worker_ended);

#endif
