/* An arena is one worker's memory file. It starts with a table that all of its processes share, and
 * holds each block at an offset of its own, so far apart that a block can take any size.
 *
 * This module is the system calls; blocks.c decides when to make them. The caller holds
 * LOCK_ARENAS, and restores errno. */
#ifndef FEEDSHIM_DATALOADER_TRANSPORT_ARENA_H
#define FEEDSHIM_DATALOADER_TRANSPORT_ARENA_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#define ARENA_BLOCKS 16384
#define ARENA_SENDERS ARENA_BLOCKS /* held like a block, by each sender but the owner */
#define ARENA_BLOCK_STRIDE (UINT64_C(1) << 36)

struct block {
    _Atomic uint64_t state;
    /* Written only by a process that has the block to itself. */
    _Atomic uint64_t bytes;      /* whole pages */
    _Atomic bool is_named;       /* stock would have used the file_system strategy for it */
    _Atomic unsigned uses;       /* tells a message from one about an earlier batch */
    _Atomic uint64_t idle_since; /* the table's `batches` then */
    /* Of the messages that are sent on, at least as many as the table's owner has sent. */
    _Atomic unsigned owners_messages;
};

struct arena_table {
    _Atomic uint64_t id;  /* new for each worker; 0 once the training process has closed it */
    _Atomic pid_t worker; /* or 0 */
    _Atomic pid_t owner;  /* the training process that made it, and its descriptor there */
    _Atomic int owners_descriptor;
    _Atomic bool was_sent_on; /* a block of it, to a third process */
    _Atomic unsigned block_count;
    _Atomic uint64_t batches, batch_bytes; /* how many were sent, and a recent large one */
    _Atomic uint64_t idle_bytes, most_idle_bytes;
    struct block blocks[ARENA_BLOCKS];
};

/* A block in this process. It stays mapped between leases, which saves its page faults. */
struct mapping {
    char *address;
    size_t length;
    unsigned leases;
};

struct arena {
    struct arena *next;
    int descriptor;
    ino_t inode;
    struct arena_table *table;
    bool is_in_use;  /* by an iterator, or by this worker */
    bool has_quit;   /* this worker takes no more blocks */
    bool uses_names; /* this worker's strategy is file_system */
    size_t leases;
    uint64_t made, reused, taken_bytes; /* by this worker, since its last batch */
    void *fork_hold;
    void *sender_hold; /* on ARENA_SENDERS, once this process has sent a block on */
    struct mapping mappings[ARENA_BLOCKS];
};

/* Both return NULL on failure. */
struct arena *arena_create(void);
struct arena *arena_open(pid_t process, int descriptor, ino_t inode); /* 0: any */
/* Whether a process of the same user could open it through this one. */
bool arena_can_be_opened(const struct arena *arena);
void arena_destroy(struct arena *arena);

/* A mapping of the caller's own, of a block in this file; or NULL. */
char *arena_map_new(int descriptor, unsigned block, size_t bytes);
/* The process's lasting mapping of a block, with at least this length; or NULL. */
char *arena_map(struct arena *arena, unsigned block, size_t bytes);
/* Does nothing while the block has a lease here. */
void arena_unmap(struct arena *arena, unsigned block);
/* Frees the block's pages from this offset on, in every process. */
void arena_free_pages(struct arena *arena, unsigned block, uint64_t from);

/* A hold tells the kernel that a process outside the count in a block's state uses the block. It is
 * a read lock on a new open file description. So it lasts while any process has that descriptor or
 * a mapping made from it, and ends however they end. arena_new_holder returns -1 on failure. */
int arena_new_holder(const struct arena *arena);
bool arena_hold(int holder, unsigned first_block, unsigned count);
/* A mapping of one byte that holds this block, or NULL. */
void *arena_map_hold(const struct arena *arena, unsigned block);
/* True also if that cannot be told. */
bool arena_is_held(const struct arena *arena, unsigned block);

#endif
