#include "dataloader/transport/arenas.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/lock.h"
#include "common/numbers.h"
#include "copy/offers.h"
#include "dataloader/transport/blocks.h"

/* Idle blocks may take this many batches' worth of memory: a loop that accumulates gradients drops
 * several at once. There are never more of them than were once in use together. */
#define MOST_IDLE_BATCHES 4

static struct lock lock = LOCK_INITIALIZER(LOCK_ARENAS);
static struct arena *arenas, *own;

/* A mapping that holds each block with a lease here; or NULL, and those are never freed. */
static void *hold_leased_blocks(struct arena *arena)
{
    unsigned count = arena->table->block_count;
    int holder = arena_new_holder(arena);
    char *hold = arena_map_new(holder, 0, 1);
    for (unsigned first = 0, end = 0; first < count; first = ++end) {
        while (end < count && arena->mappings[end].leases)
            end++;
        if (end > first && !(hold && arena_hold(holder, first, end - first)))
            while (first < end)
                blocks_add_user(arena, first++, USER_RECEIVER);
    }
    close(holder);
    return hold;
}

/* A child inherits the leases but is not counted as their user, since it may end without a word.
 * It inherits a hold on them instead. */
static void before_fork(void)
{
    int saved_errno = arenas_enter();
    for (struct arena *arena = arenas; arena; arena = arena->next)
        arena->fork_hold = arena->leases ? hold_leased_blocks(arena) : NULL;
    errno = saved_errno;
}

void arenas_drop_holds(void)
{
    for (struct arena *arena = arenas; arena; arena = arena->next) {
        if (arena->fork_hold)
            munmap(arena->fork_hold, 1);
        arena->fork_hold = NULL;
    }
}

static void after_fork_in_parent(void)
{
    int saved_errno = errno;
    offers_sharings++;
    arenas_drop_holds();
    arenas_leave(&saved_errno);
}

static void after_fork_in_child(void)
{
    own = NULL;
    lock_release(&lock);
}

static void watch_forks(void)
{
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

int arenas_enter(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    int saved_errno = errno;
    pthread_once(&once, watch_forks);
    lock_take(&lock);
    return saved_errno;
}

void arenas_leave(const int *saved_errno)
{
    lock_release(&lock);
    errno = *saved_errno;
}

static struct arena *add(struct arena *arena)
{
    if (arena) {
        arena->next = arenas;
        arenas = arena;
    }
    return arena;
}

struct arena *arenas_find(uint64_t id)
{
    struct arena *arena = arenas;
    while (arena && arena->table->id != id)
        arena = arena->next;
    return arena;
}

struct arena *arenas_own(void)
{
    return own;
}

struct arena *arenas_of_file(ino_t inode, pid_t process, int descriptor)
{
    for (struct arena *arena = arenas; arena; arena = arena->next)
        if (arena->inode == inode)
            return arena;
    return add(arena_open(process, descriptor, inode));
}

static bool is_closed_here(const struct arena *arena)
{
    return arena->table->owner == getpid() && !arena->is_in_use;
}

void arenas_forget_if_unused(struct arena *arena)
{
    if (arena->is_in_use || arena->leases)
        return;
    /* Other processes open it through this one. And one that keeps a block from every epoch has a
     * descriptor for each of their files, so those must be the same few. */
    if (is_closed_here(arena) ? blocks_trim(arena, 0) && arena->table->was_sent_on
                              : arena->sender_hold && blocks_are_being_sent_on(arena))
        return;
    struct arena **link = &arenas;
    while (*link != arena)
        link = &(*link)->next;
    *link = arena->next;
    arena_destroy(arena);
}

/* Frees what it can of a closed arena. Returns whether its worker has ended. */
static bool clear(struct arena *arena)
{
    pid_t worker = arena->table->worker;
    bool has_ended = worker == 0 || (getpgid(worker) < 0 && errno == ESRCH);
    blocks_drop_messages(arena, has_ended);
    blocks_trim(arena, 0);
    if (has_ended)
        arena->table->worker = 0;
    return has_ended;
}

static void clear_closed_arenas(void)
{
    for (struct arena *arena = arenas, *next; arena; arena = next) {
        next = arena->next;
        if (is_closed_here(arena))
            clear(arena);
        arenas_forget_if_unused(arena);
    }
}

/* Some sandboxes have no such locks, or end them with the last descriptor. */
static bool holds_work(struct arena *arena)
{
    char *hold = arena_map_hold(arena, 0);
    bool was_held = hold && arena_is_held(arena, 0);
    if (hold)
        munmap(hold, 1);
    return was_held && !arena_is_held(arena, 0);
}

/* A file that kept batches hold open serves the next worker too, so that they cost no descriptors.
 */
static struct arena *find_or_create(void)
{
    for (struct arena *arena = arenas; arena; arena = arena->next)
        if (is_closed_here(arena) && clear(arena))
            return arena;
    struct arena *arena = arena_create();
    if (arena && !holds_work(arena)) {
        arena_destroy(arena);
        return NULL;
    }
    return add(arena);
}

uint64_t arenas_open(int *descriptor)
{
    static uint64_t latest_id;
    ARENAS_LOCKED;
    struct arena *arena = find_or_create();
    if (!arena)
        return 0;
    /* The clock keeps apart those of a forked child and its parent. */
    latest_id = max_u64(latest_id + 1, clock_now_ns());
    arena->table->id = latest_id;
    arena->table->owner = getpid();
    arena->is_in_use = true;
    arena->table->owners_descriptor = arena->descriptor;
    *descriptor = arena->descriptor;
    return latest_id;
}

bool arenas_has_worker(uint64_t id)
{
    ARENAS_LOCKED;
    const struct arena *arena = arenas_find(id);
    return arena && arena->table->worker;
}

void arenas_rest(uint64_t id)
{
    ARENAS_LOCKED;
    struct arena *arena = arenas_find(id);
    if (arena)
        blocks_trim(arena, arena->table->batch_bytes);
    clear_closed_arenas();
}

void arenas_close(uint64_t id)
{
    ARENAS_LOCKED;
    struct arena *arena = arenas_find(id);
    if (arena && arena->table->owner == getpid()) {
        arena->table->id = 0;
        arena->is_in_use = false;
        clear_closed_arenas();
    }
}

bool arenas_join(uint64_t id, pid_t owner, int descriptor, bool uses_names)
{
    ARENAS_LOCKED;
    struct arena *arena = arenas_find(id); /* a forked worker has inherited it */
    if (!arena)
        arena = add(arena_open(owner, descriptor, 0));
    pid_t none = 0;
    bool has_joined = arena && arena->table->id == id &&
                      atomic_compare_exchange_strong(&arena->table->worker, &none, getpid());
    if (has_joined) {
        own = arena;
        own->is_in_use = true;
        own->uses_names = uses_names;
    } else if (arena) {
        arenas_forget_if_unused(arena);
    }
    return has_joined;
}

void arenas_end_batch(uint64_t *made, uint64_t *reused)
{
    ARENAS_LOCKED;
    if (own && own->table->id && !own->has_quit) {
        struct arena_table *table = own->table;
        table->batches++;
        table->batch_bytes = max_u64(own->taken_bytes, table->batch_bytes / 8 * 7);
        blocks_trim(own, MOST_IDLE_BATCHES * table->batch_bytes);
        *made = own->made;
        *reused = own->reused;
        own->made = own->reused = own->taken_bytes = 0;
    }
}

/* Freeing pages is slow, so the workers do it, side by side, before the training process would. */
void arenas_quit(void)
{
    ARENAS_LOCKED;
    if (own) {
        if (!own->uses_names) /* as on stock, where a named file outlives its worker */
            blocks_drop_messages(own, false);
        blocks_trim(own, 0);
        own->has_quit = true;
    }
}

void arenas_close_all(void)
{
    for (struct arena *arena = arenas; arena; arena = arena->next) {
        if (arena->table->owner == getpid()) {
            arena->table->id = 0;
            clear(arena);
        }
    }
}
