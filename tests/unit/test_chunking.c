#include "common/options.h"
#include "copy/chunking.h"
#include "unit.h"

#define POOL (64 * MIB)

static char memory[POOL];

static struct chunking chunking_of(struct ring *ring, enum direction direction, size_t bytes,
                                   uint64_t chunk, unsigned workers)
{
    struct transfer transfer = {.direction = direction,
                                .bytes = bytes,
                                .host = layout_linear(0, bytes),
                                .device = layout_linear(0, bytes)};
    return chunking_choose(&transfer, 0, ring, chunk, workers);
}

START_TEST(every_chunking_stays_inside_the_ring)
{
    static const size_t rings[] = {PINNED_POOL_MIN_SIZE, 1000, 64 * KIB, 3 * MIB + 1, POOL};
    static const uint64_t chunks[] = {OPTION_AUTO, 256, 1000, MIB, 2 * POOL};
    for (size_t i = 0; i < COUNT_OF(rings) * COUNT_OF(chunks); i++) {
        struct ring ring = {.memory = memory,
                            .size = rings[i / COUNT_OF(chunks)],
                            .cached_memcpy = memcpy_portable};
        for (size_t bytes = 1; bytes < 64 * POOL; bytes = bytes * 3 / 2 + 1) {
            struct chunking chunking =
                chunking_of(&ring, bytes % 2, bytes, chunks[i % COUNT_OF(chunks)], 15);
            size_t used = min_u64(chunking.items, chunking.job.slots) * chunking.job.item_size;
            ck_assert(chunking.job.ring >= memory &&
                      chunking.job.ring + used <= memory + ring.size);
            ck_assert(chunking.job.slots <= WORKERS_MAX_SLOTS &&
                      chunking.items * chunking.job.item_size >= bytes);
            ck_assert(chunking.min_dma >= 1 && chunking.min_dma <= chunking.max_dma &&
                      chunking.max_dma <= chunking.job.slots);
        }
    }
}

START_TEST(small_copies_move_through_the_ring)
{
    struct ring ring = {.memory = memory, .size = POOL};
    for (size_t copy = 0; copy < 20; copy++)
        ck_assert_ptr_eq(chunking_of(&ring, DIRECTION_DOWNLOAD, 4 * MIB, OPTION_AUTO, 8).job.ring,
                         memory + copy % 16 * 4 * MIB);
}

static size_t ring_used(struct ring *ring, enum direction direction, unsigned workers)
{
    struct job job = chunking_of(ring, direction, 256 * MIB, OPTION_AUTO, workers).job;
    return job.slots * job.item_size;
}

START_TEST(only_many_workers_that_do_not_stall_upload_through_the_cache)
{
    struct ring ring = {.memory = memory, .size = POOL};
    ck_assert_uint_eq(ring_used(&ring, DIRECTION_UPLOAD, 15), POOL);
    ring.cached_memcpy = memcpy_portable;
    ck_assert_uint_eq(ring_used(&ring, DIRECTION_UPLOAD, 15), 8 * MIB);
    ck_assert_uint_eq(ring_used(&ring, DIRECTION_UPLOAD, 7), POOL);
    ck_assert_uint_eq(ring_used(&ring, DIRECTION_DOWNLOAD, 15), POOL);
    struct chunking cached = chunking_of(&ring, DIRECTION_UPLOAD, 256 * MIB, OPTION_AUTO, 15);
    chunking_note_stalls(&cached, &ring, 10, 100);
    ck_assert_uint_eq(ring_used(&ring, DIRECTION_UPLOAD, 15), 8 * MIB);
    chunking_note_stalls(&cached, &ring, 50, 100);
    for (int copy = 0; copy < 8; copy++)
        ck_assert_uint_eq(ring_used(&ring, DIRECTION_UPLOAD, 15), POOL);
    ck_assert_uint_eq(ring_used(&ring, DIRECTION_UPLOAD, 15), 8 * MIB);
}

int main(void)
{
    TCase *tests = tcase_create("chunking");
    tcase_add_test(tests, every_chunking_stays_inside_the_ring);
    tcase_add_test(tests, small_copies_move_through_the_ring);
    tcase_add_test(tests, only_many_workers_that_do_not_stall_upload_through_the_cache);
    return unit_run("chunking", tests);
}
