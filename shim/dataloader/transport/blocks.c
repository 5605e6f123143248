#include "dataloader/transport/blocks.h"

#include <stdatomic.h>
#include <unistd.h>

#include "common/numbers.h"
#include "common/thread.h"

#define EMPTY UINT64_C(0)
#define IN_USE (UINT64_C(1) << 56) /* and its users, in the bits below */
#define IDLE (UINT64_C(1) << 57)
#define HELD (UINT64_C(1) << 58)
#define MESSAGES (USER_SENT_ON - USER_MESSAGE)
#define SENT_ON (USER_RECEIVER - USER_SENT_ON)
#define MOST_NAPS 20000 /* about a second */

/* A block is resized by at most this factor: a label must not take the next image's block. */
#define MOST_RESIZING 16
/* An idle block is freed after this many of the worker's batches: their sizes have changed. */
#define LONGEST_IDLE 32

static bool claim(struct block *block, uint64_t state)
{
    return block->state == state && atomic_compare_exchange_strong(&block->state, &state, IN_USE);
}

static bool claim_idle(struct arena_table *table, struct block *block)
{
    if (!claim(block, IDLE))
        return false;
    table->idle_bytes -= block->bytes;
    return true;
}

static void make_empty(struct arena *arena, unsigned number)
{
    struct block *block = &arena->table->blocks[number];
    arena_unmap(arena, number);
    arena_free_pages(arena, number, 0);
    block->bytes = 0;
    block->state = EMPTY;
}

/* For a block without users, which the caller has to itself. */
static void settle(struct arena *arena, unsigned number)
{
    struct arena_table *table = arena->table;
    struct block *block = &table->blocks[number];
    uint64_t bytes = block->bytes;
    if (arena_is_held(arena, number)) {
        arena_unmap(arena, number);
        block->state = HELD;
    } else if (atomic_fetch_add(&table->idle_bytes, bytes) + bytes <= table->most_idle_bytes) {
        block->idle_since = table->batches;
        block->state = IDLE;
    } else {
        table->idle_bytes -= bytes;
        make_empty(arena, number);
    }
}

/* The idle block that is nearest in size, or else the first empty one. */
static unsigned choose(const struct arena_table *table, size_t bytes)
{
    unsigned count = table->block_count, best = count, empty = count;
    double best_factor = MOST_RESIZING;
    for (unsigned number = 0; number < count && best_factor > 1; number++) {
        const struct block *block = &table->blocks[number];
        uint64_t state = block->state, has = block->bytes;
        if (state == EMPTY && empty == count)
            empty = number;
        if (state != IDLE)
            continue;
        double factor = share_of(max_u64(has, bytes), min_u64(has, bytes));
        if (factor < best_factor) {
            best = number;
            best_factor = factor;
        }
    }
    return best < count ? best : empty;
}

int blocks_take(struct arena *arena, size_t bytes, size_t *kept_bytes)
{
    struct arena_table *table = arena->table;
    size_t page = (size_t)getpagesize();
    bytes = (bytes + page - 1) / page * page;
    unsigned number;
    do {
        number = choose(table, bytes);
        if (number == ARENA_BLOCKS || bytes > ARENA_BLOCK_STRIDE || table->id == 0 ||
            arena->has_quit)
            return -1;
    } while (!claim_idle(table, &table->blocks[number]) && !claim(&table->blocks[number], EMPTY));
    struct block *block = &table->blocks[number];
    table->block_count = (unsigned)max_u64(table->block_count, number + 1);
    ++*(block->bytes ? &arena->reused : &arena->made);
    arena->taken_bytes += bytes;
    *kept_bytes = min_u64(block->bytes, bytes);
    bool shrinks = bytes < block->bytes / 8 * 7;
    if (shrinks)
        arena_free_pages(arena, number, bytes);
    block->bytes = shrinks ? bytes : max_u64(block->bytes, bytes);
    block->uses++;
    block->owners_messages = 0;
    block->is_named = arena->uses_names;
    block->state = IN_USE | USER_WORKER;
    return (int)number;
}

bool blocks_add_user(struct arena *arena, unsigned block, uint64_t user)
{
    _Atomic uint64_t *state = &arena->table->blocks[block].state;
    for (unsigned naps = 0; naps < MOST_NAPS;) {
        uint64_t old = *state;
        if (old == IN_USE) { /* another process is about to find it held */
            thread_nap();
            naps++;
        } else if (atomic_compare_exchange_weak(state, &old, (old == HELD ? IN_USE : old) + user)) {
            return true;
        }
    }
    return false;
}

bool blocks_receive(struct arena *arena, unsigned block, uint64_t message)
{
    _Atomic uint64_t *state = &arena->table->blocks[block].state;
    for (uint64_t old = *state; old & (message == USER_MESSAGE ? MESSAGES : SENT_ON);)
        if (atomic_compare_exchange_weak(state, &old, old - message + USER_RECEIVER))
            return true;
    return false;
}

void blocks_remove_user(struct arena *arena, unsigned block, uint64_t user)
{
    if (atomic_fetch_sub(&arena->table->blocks[block].state, user) - user == IN_USE)
        settle(arena, block);
}

bool blocks_has_one_user(const struct arena *arena, unsigned block)
{
    return arena->table->blocks[block].state == (IN_USE | USER_RECEIVER) &&
           !arena_is_held(arena, block);
}

void blocks_check_hold(struct arena *arena, unsigned block)
{
    if (claim(&arena->table->blocks[block], HELD))
        settle(arena, block);
}

bool blocks_are_being_sent_on(const struct arena *arena)
{
    uint64_t all = 0;
    for (unsigned number = 0; number < arena->table->block_count; number++)
        all |= arena->table->blocks[number].state;
    return all & SENT_ON;
}

/* As on stock, a message ends with its sender, unless it has a name. */
static void drop_if_senders_ended(struct arena *arena, unsigned number)
{
    struct block *block = &arena->table->blocks[number];
    uint64_t old = block->state, kept = block->owners_messages * USER_SENT_ON;
    uint64_t rest = (old & ~SENT_ON) | kept;
    if ((old & SENT_ON) > kept && !block->is_named && !arena_is_held(arena, ARENA_SENDERS) &&
        atomic_compare_exchange_strong(&block->state, &old, rest) && rest == IN_USE)
        settle(arena, number);
}

bool blocks_trim(struct arena *arena, uint64_t most_idle_bytes)
{
    struct arena_table *table = arena->table;
    bool is_any_used = false;
    table->most_idle_bytes = most_idle_bytes;
    for (unsigned number = table->block_count; number-- > 0;) {
        struct block *block = &table->blocks[number];
        drop_if_senders_ended(arena, number);
        blocks_check_hold(arena, number);
        bool is_surplus = table->idle_bytes > most_idle_bytes ||
                          table->batches - block->idle_since > LONGEST_IDLE;
        if (is_surplus && claim_idle(table, block))
            make_empty(arena, number);
        else if (block->state == EMPTY) /* perhaps freed by another process */
            arena_unmap(arena, number);
        is_any_used |= (block->state & (HELD | IN_USE)) != 0;
    }
    return is_any_used;
}

void blocks_drop_messages(struct arena *arena, bool has_worker_ended)
{
    uint64_t dropped = MESSAGES | (has_worker_ended ? USER_WORKER : 0);
    for (unsigned number = 0; number < arena->table->block_count; number++) {
        uint64_t old = atomic_fetch_and(&arena->table->blocks[number].state, ~dropped);
        if (old & dropped && (old & ~dropped) == IN_USE)
            settle(arena, number);
    }
}
