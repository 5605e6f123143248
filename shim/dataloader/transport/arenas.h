/* The arenas that this process knows: those that it made for its workers, its own if it is a
 * worker, and those of storages that it was sent or has inherited. Any thread, with or without the
 * GIL. LOCK_ARENAS guards them and their leases, and is held across a fork. */
#ifndef FEEDSHIM_DATALOADER_TRANSPORT_ARENAS_H
#define FEEDSHIM_DATALOADER_TRANSPORT_ARENAS_H

#include "dataloader/transport/arena.h"

/* Holds the lock until the end of the enclosing block, and then restores errno. */
#define ARENAS_LOCKED __attribute__((cleanup(arenas_leave), unused)) int locked = arenas_enter()
int arenas_enter(void);
void arenas_leave(const int *saved_errno);

/* Under the lock. The first two return NULL if there is none. */
struct arena *arenas_find(uint64_t id);
struct arena *arenas_own(void);
/* The arena with this inode, which is opened through that process if need be; or NULL. */
struct arena *arenas_of_file(ino_t inode, pid_t process, int descriptor);
/* Forgets the arena if the process has no further use for it. */
void arenas_forget_if_unused(struct arena *arena);

/* For Python in the training process. arenas_open returns the id of an arena for one new worker, or
 * 0. arenas_rest is for a worker that waits for the next epoch. */
uint64_t arenas_open(int *descriptor);
bool arenas_has_worker(uint64_t id);
void arenas_rest(uint64_t id);
void arenas_close(uint64_t id);

/* For a new fork with one thread, if it will not read the batches that it has inherited. */
void arenas_drop_holds(void);

/* For Python in a worker. `descriptor` is the arena's in the process `owner`. */
bool arenas_join(uint64_t id, pid_t owner, int descriptor, bool uses_names);
/* Tells how many blocks were made and reused since the last call. */
void arenas_end_batch(uint64_t *made, uint64_t *reused);
void arenas_quit(void);

/* Under the lock, as the process ends: closes all that it has made. */
void arenas_close_all(void);

#endif
