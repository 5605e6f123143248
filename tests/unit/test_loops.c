/* Which loop gets which time, for the ways in which programs combine DataLoaders. */
#include "report_models.h"
#include "stats/records/loops.h"
#include "unit.h"

struct loader {
    struct loop loop;
    struct report_loader totals;
};

static struct loader training, validation;
static uint64_t now_ns;

static void wait_for(struct loader *loader, enum wait_kind kind, bool has_batch, uint64_t wait_ms)
{
    struct loop_wait wait = {kind, has_batch, false, loops_read_clocks(now_ns), {0}};
    now_ns += MS(wait_ms);
    wait.end = loops_read_clocks(now_ns);
    loop_add_wait(&loader->loop, &loader->totals, &wait);
}

/* Half of it is the GPU's. */
static void work(uint64_t ms)
{
    now_ns += MS(ms);
    loops_wind(MS(ms) / 2, 0, ms);
}

/* Steps of `wait_ms + work_ms`, up to where a loop would ask for one more. */
static void take_batches(struct loader *loader, int count, uint64_t wait_ms, uint64_t work_ms)
{
    for (int i = 0; i < count; i++) {
        wait_for(loader, loader->loop.epoch_batches ? WAIT_WITHIN_EPOCH : WAIT_EPOCH_START, true,
                 wait_ms);
        work(work_ms);
    }
}

static void begin(struct loader *loader)
{
    wait_for(loader, WAIT_EPOCH_START, false, 0);
}

static void finish(struct loader *loader)
{
    wait_for(loader, WAIT_WITHIN_EPOCH, false, 0);
}

static void expect(const struct loader *loader, double wait_ms, double work_ms, double tolerance)
{
    const struct report_loader *totals = &loader->totals;
    double unit = (double)MS(totals->batches);
    ck_assert_double_eq_tol((double)totals->loop_ns / unit, wait_ms + work_ms, tolerance);
    ck_assert_double_eq_tol((double)totals->gpu_ns / unit, work_ms / 2, tolerance);
    ck_assert_double_eq_tol(share_of(totals->launches, totals->batches), work_ms, tolerance);
}

START_TEST(validation_inside_an_epoch_is_no_part_of_training)
{
    begin(&training);
    for (int round = 0; round < 5; round++) {
        take_batches(&training, 20, 1, 10);
        begin(&validation);
        take_batches(&validation, 10, 30, 4);
        finish(&validation);
    }
    finish(&training);
    expect(&training, 1, 10, 0.01);
    expect(&validation, 30, 4, 0.01);
}
END_TEST

START_TEST(a_break_charges_nothing_to_the_loop_that_it_left)
{
    for (int epoch = 0; epoch < 10; epoch++) {
        begin(&training);
        take_batches(&training, 50, 0, 5);
        finish(&training);
        begin(&validation);
        take_batches(&validation, 3, 2, 4);
        work(_i * 500); /* a checkpoint */
    }
    expect(&training, 0, 5, 0.01);
    expect(&validation, 2, 4, 0.7);
}
END_TEST

START_TEST(loaders_under_zip_each_have_the_whole_step)
{
    begin(&training);
    begin(&validation);
    for (int step = 0; step < 100; step++) {
        take_batches(&training, 1, 2, 0);
        take_batches(&validation, 1, 3, 10);
    }
    expect(&training, 5, 10, 0.2);
    expect(&validation, 5, 10, 0.2);
}
END_TEST

START_TEST(a_new_iterator_for_each_step_has_its_start_and_end)
{
    for (int step = 0; step < 100; step++) {
        wait_for(&training, WAIT_EPOCH_START, false, 40);
        wait_for(&training, WAIT_EPOCH_START, true, 10);
        wait_for(&training, WAIT_ABANDONED, false, 20);
        work(6);
    }
    expect(&training, 70, 6, 0.2);
    ck_assert_uint_eq(training.totals.end_wait_ns, MS(2000));
    ck_assert_uint_eq(training.totals.finished_epochs, 0);
}
END_TEST

int main(void)
{
    TCase *tests = tcase_create("loops");
    tcase_add_test(tests, validation_inside_an_epoch_is_no_part_of_training);
    tcase_add_loop_test(tests, a_break_charges_nothing_to_the_loop_that_it_left, 0, 2);
    tcase_add_test(tests, loaders_under_zip_each_have_the_whole_step);
    tcase_add_test(tests, a_new_iterator_for_each_step_has_its_start_and_end);
    return unit_run("loops", tests);
}
