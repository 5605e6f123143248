#include "copy/governor.h"
#include "unit.h"

#define COPIES 1000

static struct governor governor;

/* Plays copies whose two paths cost so many nanoseconds a byte, and counts those left whole. */
static int left_to_driver(struct copy_kind kind, double stock, double staged)
{
    int left = 0;
    for (int copy = 0; copy < COPIES; copy++) {
        enum route route = governor_route(&governor, &kind);
        bool is_staged = route == ROUTE_STAGE || route == ROUTE_STAGE_AFTER_SAMPLE;
        if (route == ROUTE_STAGE_AFTER_SAMPLE)
            governor_record(&governor, &kind, false, MIB, (uint64_t)(stock * MIB));
        governor_record(&governor, &kind, is_staged, MIB,
                        (uint64_t)((is_staged ? staged : stock) * MIB));
        left += !is_staged;
    }
    return left;
}

static void set_up(void)
{
    governor = (struct governor){0};
}

static const struct copy_kind small = {.bytes = 2 * MIB, .can_split = true};
static const struct copy_kind large = {.bytes = 64 * MIB, .can_split = true};

START_TEST(stages_where_it_pays)
{
    ck_assert_int_eq(left_to_driver(large, 4, 1), 0);
    ck_assert_int_eq(left_to_driver(small, 4, 1), 6);
}

START_TEST(steps_aside_where_it_does_not)
{
    ck_assert_int_gt(left_to_driver(large, 1, 1), COPIES - 20);
    ck_assert_int_gt(left_to_driver(small, 1, 2), COPIES - 20);
}

START_TEST(comes_back_when_the_machine_frees_up)
{
    left_to_driver(large, 1, 2);
    left_to_driver(large, 1, 0.2);
    ck_assert_int_eq(left_to_driver(large, 1, 0.2), 0);
}

START_TEST(one_stall_changes_nothing)
{
    left_to_driver(large, 4, 1);
    governor_record(&governor, &large, true, MIB, 1000 * MIB);
    ck_assert_int_eq(left_to_driver(large, 4, 1), 0);
}

/* Copies that save 0.1 ms each, of which every `period`th stalls for 4 ms. */
static int left_with_stalls(int period)
{
    int left = 0;
    for (int copy = 1; copy <= COPIES; copy++) {
        bool is_staged = governor_route(&governor, &small) == ROUTE_STAGE;
        uint64_t staged_ns = copy % period ? 100000 : 4000000;
        governor_record(&governor, &small, is_staged, MIB, is_staged ? staged_ns : 200000);
        left += !is_staged;
    }
    return left;
}

START_TEST(stalls_that_the_gains_pay_for_change_nothing)
{
    ck_assert_int_lt(left_with_stalls(50), 20);
}

START_TEST(stalls_that_outweigh_the_gains_earn_a_rest)
{
    ck_assert_int_gt(left_with_stalls(20), COPIES * 3 / 4);
}

START_TEST(old_gains_pay_for_only_a_few_stalls)
{
    left_to_driver(large, 4, 1);
    for (int stall = 0; stall < 5; stall++)
        governor_record(&governor, &large, true, MIB, 100 * MIB);
    int left = left_to_driver(large, 4, 1);
    ck_assert(left >= 256 && left < 300);
}

START_TEST(a_class_that_does_not_pay_is_still_tried)
{
    left_to_driver(small, 1, 2);
    int tried = 0;
    for (int copy = 0; copy < 1024; copy++)
        tried += governor_route(&governor, &small) == ROUTE_STAGE;
    ck_assert_int_eq(tried, 4);
}

START_TEST(sizes_and_directions_are_judged_apart)
{
    left_to_driver(small, 1, 2);
    left_to_driver((struct copy_kind){.direction = DIRECTION_DOWNLOAD, .bytes = 64 * MIB}, 1, 2);
    ck_assert_int_eq(left_to_driver(large, 4, 1), 0);
}

/* Staging is twice as fast either way, but slower into fresh memory than the driver into warm. */
START_TEST(page_faults_are_not_taken_for_stalls)
{
    struct copy_kind warm = {.direction = DIRECTION_DOWNLOAD, .bytes = 2 * MIB};
    struct copy_kind fresh = warm;
    fresh.is_fresh = true;
    left_to_driver(warm, 0.1, 0.05);
    ck_assert_int_lt(left_to_driver(fresh, 1, 0.5), 10);
}

START_TEST(a_chosen_thread_count_always_stages)
{
    struct copy_kind chosen = large;
    chosen.must_stage = true;
    ck_assert_int_eq(left_to_driver(chosen, 1, 9), 0);
}

START_TEST(each_device_has_its_own_governor)
{
    ck_assert_ptr_eq(governor_of(1), governor_of(1));
    ck_assert_ptr_ne(governor_of(0), governor_of(1));
}

int main(void)
{
    TCase *tests = tcase_create("governor");
    tcase_add_checked_fixture(tests, set_up, NULL);
    tcase_add_test(tests, stages_where_it_pays);
    tcase_add_test(tests, steps_aside_where_it_does_not);
    tcase_add_test(tests, comes_back_when_the_machine_frees_up);
    tcase_add_test(tests, one_stall_changes_nothing);
    tcase_add_test(tests, stalls_that_the_gains_pay_for_change_nothing);
    tcase_add_test(tests, stalls_that_outweigh_the_gains_earn_a_rest);
    tcase_add_test(tests, old_gains_pay_for_only_a_few_stalls);
    tcase_add_test(tests, a_class_that_does_not_pay_is_still_tried);
    tcase_add_test(tests, sizes_and_directions_are_judged_apart);
    tcase_add_test(tests, page_faults_are_not_taken_for_stalls);
    tcase_add_test(tests, a_chosen_thread_count_always_stages);
    tcase_add_test(tests, each_device_has_its_own_governor);
    return unit_run("governor", tests);
}
