#include "stats/records/allocations.h"
#include "unit.h"

#define BLOCKS UINT64_C(5000)

static char contexts[2];

static CUcontext owner(uint64_t number)
{
    return (CUcontext)&contexts[number % 2];
}

static struct report_allocations totals(enum alloc_kind kind)
{
    static struct report report;
    allocations_fill(&report);
    return report.allocations[kind];
}

static uint64_t address(uint64_t number)
{
    return number * number * 512;
}

START_TEST(blocks_go_with_their_context_and_the_rest_stay)
{
    for (uint64_t i = 1; i <= BLOCKS; i++)
        allocations_add((struct stats_block){address(i), i, owner(i), ALLOC_DEVICE}, 0);
    allocations_drop_context(owner(0));
    ck_assert_uint_eq(totals(ALLOC_DEVICE).live_bytes, BLOCKS * BLOCKS / 4);
    for (uint64_t i = 1; i <= BLOCKS; i++)
        ck_assert_uint_eq(allocations_take(ALLOC_DEVICE, address(i)).bytes, i % 2 ? i : 0);
    ck_assert_uint_eq(totals(ALLOC_DEVICE).live_bytes, 0);
    ck_assert_uint_eq(totals(ALLOC_DEVICE).peak_bytes, BLOCKS * (BLOCKS + 1) / 2);
}
END_TEST

START_TEST(a_handle_is_not_an_address)
{
    allocations_add((struct stats_block){4096, 10, NULL, ALLOC_VMM}, 0);
    allocations_add((struct stats_block){4096, 20, owner(0), ALLOC_MANAGED}, 0);
    ck_assert_int_eq(allocations_take(ALLOC_DEVICE, 4096).kind, ALLOC_MANAGED);
    ck_assert_uint_eq(totals(ALLOC_VMM).live_bytes, 10);
}
END_TEST

START_TEST(a_failed_free_keeps_the_block)
{
    allocations_add((struct stats_block){4096, 10, owner(0), ALLOC_PINNED}, 0);
    allocations_put_back(allocations_take(ALLOC_PINNED, 4096));
    ck_assert_uint_eq(totals(ALLOC_PINNED).live_bytes, 10);
    ck_assert_uint_eq(totals(ALLOC_PINNED).peak_bytes, 10);
    ck_assert_uint_eq(totals(ALLOC_PINNED).count, 1);
}
END_TEST

START_TEST(an_address_given_out_again_was_freed_unseen)
{
    allocations_add((struct stats_block){4096, 10, owner(0), ALLOC_DEVICE}, 0);
    allocations_add((struct stats_block){4096, 30, owner(0), ALLOC_DEVICE}, 0);
    ck_assert_uint_eq(totals(ALLOC_DEVICE).live_bytes, 30);
}
END_TEST

int main(void)
{
    TCase *tests = tcase_create("allocations");
    tcase_add_test(tests, blocks_go_with_their_context_and_the_rest_stay);
    tcase_add_test(tests, a_handle_is_not_an_address);
    tcase_add_test(tests, a_failed_free_keeps_the_block);
    tcase_add_test(tests, an_address_given_out_again_was_freed_unseen);
    return unit_run("allocations", tests);
}
