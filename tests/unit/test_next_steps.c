/* A starved GPU always has a next step: the cause, its usual remedy, and the most that it can give.
 */
#include <stdlib.h>
#include <string.h>

#include "common/text.h"
#include "report/judge.h"
#include "report/text.h"
#include "report_models.h"
#include "unit.h"

static struct judgement judged;

/* 10 s of a PyTorch script, sampled so often that the bounds have no margin to speak of. */
static struct report *script(uint64_t launches)
{
    struct report *report = model_run(MODE_ON, 10000);
    report->samples = 100000000;
    report->launches = launches;
    text_set(report->script, REPORT_NAME_SIZE, "train.py");
    model_site(report, CAUSE_SYNC, 0, "train.py:1");
    text_set(report->sites[0].library, REPORT_NAME_SIZE,
             "site-packages/torch/nn/modules/linear.py");
    return report;
}

static void own_line(struct report *report, enum cause cause, uint64_t ms, const char *where)
{
    model_idle(report, cause, ms, where);
    report->sites[report->site_count - 1].own_idle_ns = MS(ms);
}

static void task(struct report *report, enum host_task which, enum cause cause, uint64_t ms)
{
    model_idle(report, cause, ms, "train.py:50");
    report->tasks[which] = (struct report_task){"train.py:50", MS(ms), 0};
}

static void expect(const struct report *report, const char *headline, const char *key, double most)
{
    judge_report(report, &judged);
    ck_assert_msg(strstr(judged.headline, headline), "%s", judged.headline);
    ck_assert_str_eq(judged.advice[0].key, key);
    ck_assert_int_eq(judged.advice[0].bound, BOUND_AT_MOST);
    ck_assert_double_eq_tol(judged.advice[0].speedup, most, 0.02 * most);
}

START_TEST(a_launch_bound_step_has_its_launches_and_the_gpus_time_for_each)
{
    struct report *report = script(400000);
    model_idle(report, CAUSE_HOST_RUNNING, 6000, "train.py:20");
    report->loaders[report->loader_count++] =
        (struct report_loader){.batches = 400, .loop_ns = MS(10000)};
    /* Of the 10 us that each kernel seems to take, 4 may be its latency. */
    expect(report, "mostly launching many kernels", "launch_less", 4.17);
    ck_assert_str_eq(judged.advice[0].text,
                     "Use larger batches, torch.compile or CUDA graphs: at most 4.2x.");
    ck_assert_str_eq(
        judged.advice[0].fact,
        "A step launches 1,000 kernels, one every 25.0 us; the GPU needs 10.0 us for each.");
}
END_TEST

START_TEST(cpu_work_at_one_line_is_told_from_the_launches_around_it)
{
    struct report *report = script(100000);
    model_idle(report, CAUSE_HOST_RUNNING, 1500, "train.py:20");
    own_line(report, CAUSE_HOST_RUNNING, 6000, "train.py:30");
    expect(report, "mostly working on the CPU at train.py:30", "move_cpu_work", 4);
    ck_assert_str_eq(judged.advice[1].key, "launch_less");
}
END_TEST

START_TEST(few_launches_are_not_blamed_where_no_line_was_probed)
{
    struct report *report = script(1000);
    model_idle(report, CAUSE_HOST_RUNNING, 5000, "solve+0x1c (model)");
    expect(report, "working on the CPU at solve+0x1c", "move_cpu_work", 2);
}
END_TEST

START_TEST(a_line_that_works_and_uploads_is_told_to_convert_on_the_gpu)
{
    struct report *report = script(1000);
    report->sites[0].library[0] = '\0'; /* .to() has no Python frame that would name PyTorch */
    own_line(report, CAUSE_HOST_RUNNING, 7000, "train.py:30");
    model_idle(report, CAUSE_UPLOAD, 2800, "train.py:30");
    judge_report(report, &judged);
    ck_assert_ptr_nonnull(strstr(judged.advice[0].text, "x.to(device).to(dtype)"));
    ck_assert_uint_ge(judged.advice[0].gain_ns, MS(9800)); /* the upload shrinks as well */
}
END_TEST

START_TEST(a_wait_is_not_cpu_work)
{
    struct report *report = script(1000);
    own_line(report, CAUSE_HOST_WAITING, 7500, "train.py:12");
    expect(report, "mostly waiting at train.py:12", "hide_wait", 4);
}
END_TEST

START_TEST(tasks_have_their_remedies)
{
    static const struct {
        enum host_task task;
        enum cause cause;
        const char *headline, *key;
    } cases[] = {
        {TASK_CHECKPOINT, CAUSE_HOST_RUNNING, "saving checkpoints", "save_less"},
        {TASK_COMPILATION, CAUSE_HOST_RUNNING, "mostly compiling", "compile_less"},
        {TASK_GIL_WAIT, CAUSE_HOST_WAITING, "waiting for the GIL", "free_gil"},
    };
    struct report *report = script(100000);
    task(report, cases[_i].task, cases[_i].cause, 5000);
    expect(report, cases[_i].headline, cases[_i].key, 2);
    ck_assert_str_eq(judged.advice[0].where, "train.py:50");
}
END_TEST

START_TEST(a_checkpoints_downloads_are_part_of_it)
{
    struct report *report = script(100000);
    task(report, TASK_CHECKPOINT, CAUSE_HOST_RUNNING, 3000);
    model_idle(report, CAUSE_DOWNLOAD, 2000, "train.py:50");
    expect(report, "saving checkpoints", "save_less", 2);
    ck_assert_uint_eq(judged.advice_count, 1);
}
END_TEST

static void copy(struct report *report, enum direction direction, uint64_t ms)
{
    model_expose(report, model_copies(report, direction, PASS_NONE, 1000, 100 * MIB, ms),
                 direction == DIRECTION_UPLOAD ? CAUSE_UPLOAD : CAUSE_DOWNLOAD, "train.py:40");
}

START_TEST(offloading_is_told_how_often_it_moves_the_same_bytes)
{
    struct report *report = script(1000);
    report->allocations[ALLOC_DEVICE].peak_bytes = 2000 * MIB;
    copy(report, DIRECTION_UPLOAD, 3000);
    copy(report, DIRECTION_DOWNLOAD, 5000);
    expect(report, "copy-bound", "copy_less", 5);
    ck_assert_ptr_nonnull(strstr(judged.advice[0].text, "there and back"));
    ck_assert_ptr_nonnull(strstr(judged.advice[0].fact, "50 times what the GPU ever held"));
}
END_TEST

START_TEST(loading_a_model_is_told_by_its_functions_or_by_bytes_that_stay)
{
    struct report *report = script(1000);
    copy(report, DIRECTION_UPLOAD, 3000);
    if (_i == 0) {
        task(report, TASK_LOADING, CAUSE_HOST_RUNNING, 6000);
    } else {
        own_line(report, CAUSE_HOST_RUNNING, 6000, "load.py:3");
        report->model_load = (struct report_model_load){.time_ns = MS(9000), .end_ns = MS(9000)};
    }
    expect(report, "mostly loading a model", "load_faster", 10);
    ck_assert_str_eq(judged.advice[0].fact,
                     "Loading 97.7 GiB took 9.00 s (11.7 GB/s), 33% of it in uploads.");
    ck_assert_uint_eq(judged.advice_count, 1);
}
END_TEST

START_TEST(saved_batches_are_no_model)
{
    struct report *report = script(500000);
    copy(report, DIRECTION_UPLOAD, 100);
    task(report, TASK_LOADING, CAUSE_HOST_RUNNING, 6000);
    judge_report(report, &judged);
    ck_assert_ptr_nonnull(strstr(judged.headline, "working on the CPU at train.py:50"));
}
END_TEST

START_TEST(a_load_before_the_first_kernel_is_told_if_it_is_most_of_the_run)
{
    static char text[REPORT_TEXT_SIZE];
    struct report *report = model_run(MODE_ON, (uint64_t[]){0, 3000, 60000}[_i]);
    report->startup_ns = MS(15000);
    report->model_load = (struct report_model_load){14000 * MIB, MS(10000), MS(500), MS(14000)};
    report_render_text(report, (struct text_style){0}, text, sizeof text);
    ck_assert_int_eq(strstr(text, "mostly loads a model: 13.7 GiB took 10.0 s (1.47 GB/s)") != NULL,
                     _i < 2);
}
END_TEST

START_TEST(a_bound_allows_for_the_error_of_few_samples)
{
    struct report *report = script(1000);
    report->samples = 100;
    task(report, TASK_CHECKPOINT, CAUSE_HOST_RUNNING, 5000);
    expect(report, "checkpoints", "save_less", 2.5);
}
END_TEST

static uint64_t random_up_to(uint64_t most)
{
    static unsigned seed;
    return rand_r(&seed) % 3 ? (uint64_t)((double)most * rand_r(&seed) / RAND_MAX) : 0;
}

static void add_random_loader(struct report *report)
{
    struct report_loader *loader = &report->loaders[report->loader_count++];
#define SET_RANDOM(kind, member, key)                                                              \
    loader->member = random_up_to(strcmp(#kind, "NS") == 0 ? MS(10000) : 1000);
    REPORT_LOADER_TOTALS(SET_RANDOM)
    loader->idle_ns = random_up_to(MS(3000));
    loader->workers_used = loader->workers = random_up_to(20);
    loader->cpus = random_up_to(20);
    loader->iterable = random_up_to(1);
    loader->persistent_workers = random_up_to(1);
}

/* The figures need not agree with each other, as those of a damaged file may not. */
START_TEST(no_run_that_idles_is_a_dead_end)
{
    int starved = 0;
    for (int run = 0; run < 20000; run++) {
        struct report *report = script(random_up_to(1000000));
        report->rank = run % 4 ? REPORT_UNSET : 0;
        report->options.loader_workers = run % 3 ? 0 : REPORT_UNSET;
        report->allocations[ALLOC_DEVICE].frees = random_up_to(20);
        for (int cause = 0; cause < CAUSE_COUNT; cause++)
            model_idle(report, cause, random_up_to(2000), run % 2 ? "train.py:9" : NULL);
        for (int i = 0; i < TASK_COUNT; i++)
            report->tasks[i].idle_ns = random_up_to(MS(600));
        for (uint64_t count = random_up_to(3); count > 0; count--)
            add_random_loader(report);
        judge_report(report, &judged);
        if (judged.verdict == VERDICT_GPU_BOUND)
            continue;
        starved++;
        if (judged.advice_count == 0 || !judged.advice[0].fact[0] || judged.advice[0].speedup <= 1)
            ck_abort_msg("run %d: %s", run, judged.headline);
    }
    ck_assert_int_gt(starved, 10000);
}
END_TEST

int main(void)
{
    TCase *tests = tcase_create("next steps");
    tcase_add_test(tests, a_launch_bound_step_has_its_launches_and_the_gpus_time_for_each);
    tcase_add_test(tests, cpu_work_at_one_line_is_told_from_the_launches_around_it);
    tcase_add_test(tests, few_launches_are_not_blamed_where_no_line_was_probed);
    tcase_add_test(tests, a_line_that_works_and_uploads_is_told_to_convert_on_the_gpu);
    tcase_add_test(tests, a_wait_is_not_cpu_work);
    tcase_add_loop_test(tests, tasks_have_their_remedies, 0, 3);
    tcase_add_test(tests, a_checkpoints_downloads_are_part_of_it);
    tcase_add_test(tests, offloading_is_told_how_often_it_moves_the_same_bytes);
    tcase_add_loop_test(tests, loading_a_model_is_told_by_its_functions_or_by_bytes_that_stay, 0,
                        2);
    tcase_add_test(tests, saved_batches_are_no_model);
    tcase_add_loop_test(tests, a_load_before_the_first_kernel_is_told_if_it_is_most_of_the_run, 0,
                        3);
    tcase_add_test(tests, a_bound_allows_for_the_error_of_few_samples);
    tcase_add_test(tests, no_run_that_idles_is_a_dead_end);
    return unit_run("next steps", tests);
}
