/* A place's time: what lies inside the window, and what lies past warm-up. */
#include "common/clock.h"
#include "stats/sites/tally.h"
#include "unit.h"

static const uint64_t run_lengths_ns[] = {3 * NS_PER_S, 600 * NS_PER_S, 40000 * NS_PER_S};

START_TEST(warm_up_is_left_out_of_a_run_of_any_length)
{
    uint64_t window_ns = run_lengths_ns[_i];
    uint64_t step_ns = window_ns / 1000;
    uint64_t start_ns = 370 * step_ns;
    struct tally early = {0};
    struct tally always = {0};
    for (uint64_t at_ns = 0; at_ns < window_ns; at_ns += step_ns) {
        tally_add(&early, (struct amounts){.idle_ns = at_ns < start_ns ? step_ns : 0}, 0, at_ns);
        tally_add(&always, (struct amounts){.busy_ns = step_ns}, 0, at_ns);
    }
    ck_assert_uint_eq(tally_since(&early, 1, 0, window_ns).idle_ns, start_ns);
    ck_assert_uint_eq(tally_since(&early, 1, start_ns, window_ns).idle_ns, 0);
    double steady_ns = (double)tally_since(&always, 1, start_ns, window_ns).busy_ns;
    ck_assert_double_eq_tol(steady_ns / (double)(window_ns - start_ns), 1, 0.01);
}
END_TEST

START_TEST(time_counts_once_work_has_followed_it)
{
    struct tally tally = {0};
    tally_add(&tally, (struct amounts){.idle_ns = 5}, 0, 0);
    tally_add(&tally, (struct amounts){.idle_ns = 7}, 1, 0);
    ck_assert_uint_eq(tally_since(&tally, 1, 0, NS_PER_S).idle_ns, 5);
    ck_assert_uint_eq(tally_since(&tally, 2, 0, NS_PER_S).idle_ns, 12);
}
END_TEST

int main(void)
{
    TCase *tests = tcase_create("tally");
    tcase_add_loop_test(tests, warm_up_is_left_out_of_a_run_of_any_length, 0,
                        COUNT_OF(run_lengths_ns));
    tcase_add_test(tests, time_counts_once_work_has_followed_it);
    return unit_run("tally", tests);
}
