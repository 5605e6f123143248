#include <math.h>

#include "../../tools/bench/native/ratio.h"
#include "unit.h"

START_TEST(one_round_proves_nothing)
{
    struct ratio ratio = {0};
    ratio_add(&ratio, 3, 2);
    ck_assert_double_eq(ratio_value(&ratio), 1.5);
    ck_assert(isinf(ratio_margin(&ratio)));
}

START_TEST(drift_that_both_share_adds_no_margin)
{
    struct ratio ratio = {0};
    for (int round = 1; round <= 10; round++)
        ratio_add(&ratio, 2.0 * round, round);
    ck_assert_double_eq_tol(ratio_margin(&ratio), 0, 1e-6);
}

START_TEST(against_a_constant_it_is_students_interval)
{
    struct ratio ratio = {0};
    for (int round = 1; round <= 5; round++)
        ratio_add(&ratio, round, 1);
    ck_assert_double_eq_tol(ratio_margin(&ratio), 2.776 * sqrt(2.5 / 5), 0.03);
}

int main(void)
{
    TCase *tests = tcase_create("ratio");
    tcase_add_test(tests, one_round_proves_nothing);
    tcase_add_test(tests, drift_that_both_share_adds_no_margin);
    tcase_add_test(tests, against_a_constant_it_is_students_interval);
    return unit_run("ratio", tests);
}
