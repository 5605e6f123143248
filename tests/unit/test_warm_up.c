/* Where warm-up ends, for runs drawn as text. */
#include <string.h>

#include "report_models.h"
#include "stats/sampler/warm_up.h"
#include "unit.h"

/* Each character is 100 ms: '#' a step at full speed, '+' a step on a half idle GPU, 't' a busy
 * GPU with few launches (tuning), '.' an idle one. 'G' is a gap of 30 s. */
static struct warm_up find(const char *run, uint64_t backlog)
{
    struct progress points[66] = {{0}};
    size_t count = strlen(run) + 1;
    for (size_t i = 1; i < count; i++) {
        char kind = run[i - 1];
        bool is_step = kind == '#' || kind == '+';
        uint64_t length_ns = MS(kind == 'G' ? 30000 : 100);
        points[i] = points[i - 1];
        points[i].window_ns += length_ns;
        points[i].idle_ns += kind == '+'                  ? length_ns / 2
                             : kind == '.' || kind == 'G' ? length_ns
                                                          : 0;
        points[i].launches += is_step ? 500 : 10;
        points[i].steps += is_step;
    }
    return warm_up_find(points, count, backlog);
}

static const struct {
    const char *run;
    uint64_t backlog;
    size_t end;
    bool has_settled;
} runs[] = {
    {"################################", 0, 0, true},
    {"....#..#...#####################", 0, 11, true},
    {"tttttt##########################", 0, 6, true},
    {"#G##############################", 0, 2, true},
    {"......................##########", 0, 22, true},
    {"++++++##########################", 0, 6, true},
    {"....++++++++++++++++++++++++++++", 0, 4, true},
    /* Pauses that recur, or come late, belong to the steady state. */
    {"####...####...####...####...####", 0, 0, true},
    {"##....##....##....##....##....##....", 0, 0, true},
    {"#G##....##....##....##....##....##....", 0, 2, true},
    {"..############....##############", 0, 2, true},
    {"....########################....", 0, 4, true},
    /* What the workers prepared meanwhile is left out, but never more than half of the steps. */
    {"....############################", 10, 14, true},
    {"....############################", 30, 18, true},
    {"####", 0, 0, false},
    {"++++++++++++++++++++++##########", 0, 10, false},
    {"################++++++++++++++++", 0, 0, false},
};

START_TEST(warm_up_ends_where_the_run_gets_up_to_speed)
{
    struct warm_up found = find(runs[_i].run, runs[_i].backlog);
    ck_assert_uint_eq(found.end, runs[_i].end);
    ck_assert_int_eq(found.has_settled, runs[_i].has_settled);
}
END_TEST

START_TEST(something_always_follows_warm_up)
{
    ck_assert_uint_eq(find("#", 100).end, 0);
    ck_assert_uint_lt(find("G.#", 100).end, 3);
}
END_TEST

int main(void)
{
    TCase *tests = tcase_create("warm-up");
    tcase_add_loop_test(tests, warm_up_ends_where_the_run_gets_up_to_speed, 0, COUNT_OF(runs));
    tcase_add_test(tests, something_always_follows_warm_up);
    return unit_run("warm-up", tests);
}
