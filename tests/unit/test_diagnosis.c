/* What limits a DataLoader, and the advice for it, for loops of known shape. */
#include <string.h>

#include "common/text.h"
#include "report/judge.h"
#include "report_models.h"
#include "unit.h"

#define BATCHES 100
#define SHRINK "Send a batch as a few tensors of a small type, such as uint8"

/* Times are milliseconds for one batch. */
struct loop {
    uint64_t workers, cpus, step, wait, cpu, blocked, no_core, pin;
};

static struct judgement judged;

/* The loop waits for its GPU in each step, so the GPU idles through the loader's waits. */
static struct report *run_of(struct loop loop)
{
    struct report *report = model_run(MODE_ON, BATCHES * loop.step);
    model_idle(report, CAUSE_HOST_WAITING, BATCHES * loop.wait, NULL);
    report->loaders[report->loader_count++] = (struct report_loader){
        .where = "/work/train.py:12",
        .workers = loop.workers,
        .workers_used = loop.workers,
        .cpus = loop.cpus,
        .inspected = true,
        .batches = BATCHES,
        .loop_ns = MS(BATCHES * loop.step),
        .wait_ns = MS(BATCHES * loop.wait),
        .idle_ns = MS(BATCHES * loop.wait),
        .fetches = BATCHES,
        .fetch_ns = MS(BATCHES * (loop.cpu + loop.blocked + loop.no_core)),
        .fetch_cpu_ns = MS(BATCHES * loop.cpu),
        .fetch_no_core_ns = MS(BATCHES * loop.no_core),
        .pin_ns = MS(BATCHES * loop.pin),
    };
    return report;
}

/* `advice` is the whole first piece, or "". */
static void expect(const struct report *report, const char *limit, const char *advice)
{
    judge_report(report, &judged);
    ck_assert_str_eq(limit_keys[judged.diagnosis.limit], limit);
    ck_assert_str_eq(judged.advice[0].text, advice);
}

static const struct loop no_workers = {.cpus = 16, .step = 75, .wait = 38, .cpu = 38};

START_TEST(no_workers_and_free_cores)
{
    expect(run_of(no_workers), "no_workers",
           "Set num_workers=2, or FEEDSHIM_LOADER_WORKERS=auto: about 2.0x, 37.8 ms a step.");
    ck_assert_str_eq(judged.diagnosis.text,
                     "38.0 ms of each 75.0 ms step is a wait for the DataLoader at train.py:12. It "
                     "has no workers, and 15 cores are free.");
    ck_assert_ptr_nonnull(strstr(judged.headline, "for the DataLoader"));
    ck_assert_str_eq(judged.effect.caveat, "");
}
END_TEST

#define GAIN ": about 2.0x, 37.8 ms a step."

START_TEST(the_option_is_offered_only_where_it_applies)
{
    struct report *report = run_of(no_workers);
    report->loaders[0].auto_refusal[0] = 'x';
    expect(report, "no_workers", "Set num_workers=2" GAIN);
    report = run_of(no_workers);
    report->options.loader = MODE_OBSERVE;
    expect(report, "no_workers", "Set num_workers=2" GAIN);
}
END_TEST

START_TEST(a_dataset_that_was_not_read_gets_the_condition)
{
    struct report *report = run_of(no_workers);
    report->loaders[0].inspected = false;
    expect(report, "no_workers",
           "Set num_workers=2 if the dataset holds no open file or random generator" GAIN);
}
END_TEST

START_TEST(every_step_is_named_also_beside_more_cores)
{
    struct report *report =
        run_of((struct loop){.workers = 1, .cpus = 1, .step = 100, .wait = 98, .cpu = 98});
    text_set(report->loaders[0].handle_at, REPORT_WHERE_SIZE, "dataset.file");
    text_set(report->loaders[0].generator_at, REPORT_WHERE_SIZE, "dataset.rng");
    judge_report(report, &judged);
    ck_assert_ptr_nonnull(
        strstr(judged.advice[0].text,
               "cores and open dataset.file anew in worker_init_fn, seed dataset.rng "
               "from torch.initial_seed() in worker_init_fn, then set num_workers=4"));
}
END_TEST

START_TEST(a_refusal_leaves_a_next_step)
{
    struct report *report = run_of(no_workers);
    report->options.loader_workers = REPORT_UNSET;
    text_set(report->loaders[0].left_alone, REPORT_WHERE_SIZE, "a fetch changes dataset.cache");
    expect(report, "no_workers",
           "Set num_workers=2 if each worker may have its own copy of the dataset" GAIN);
    text_set(report->loaders[0].left_alone, REPORT_WHERE_SIZE, "memory ran short");
    expect(report, "no_workers",
           "Preprocess the data once, or move its transforms to the GPU: at most 2.1x.");
}
END_TEST

START_TEST(too_few_workers)
{
    expect(run_of((struct loop){.workers = 2, .cpus = 16, .step = 100, .wait = 60, .cpu = 200}),
           "few_workers",
           "Set num_workers=7, or FEEDSHIM_LOADER_WORKERS=auto: about 2.5x, 40.0 ms a step.");
}
END_TEST

START_TEST(workers_that_share_one_core_need_cores)
{
    struct loop loop = {
        .workers = 4, .cpus = 1, .step = 100, .wait = 98, .cpu = 98, .no_core = 300};
    expect(run_of(loop), "no_core", "Give the process 4 free cores: about 3.5x, 28.8 ms a step.");
    loop.cpus = 16;
    judge_report(run_of(loop), &judged);
    ck_assert_ptr_nonnull(strstr(judged.diagnosis.text, "as other work takes the rest"));
}
END_TEST

START_TEST(workers_beyond_half_the_cores_would_lose_their_decoding_threads)
{
    struct report *report = run_of((struct loop){.cpus = 16, .step = 105, .wait = 90, .cpu = 90});
    report->loaders[0].ahead_cpu_ns = MS(BATCHES * 90);
    judge_report(report, &judged);
    ck_assert_ptr_nonnull(strstr(judged.advice[0].text, "Set num_workers=8,"));
}
END_TEST

START_TEST(storage_wants_more_workers_than_cores)
{
    struct loop loop = {.workers = 2, .cpus = 2, .step = 100, .wait = 90, .cpu = 4, .blocked = 196};
    expect(run_of(loop), "storage",
           "Set num_workers=8, or FEEDSHIM_LOADER_WORKERS=auto: at most 4.3x.");
}
END_TEST

START_TEST(a_wait_for_a_decode_is_no_wait_for_storage)
{
    struct report *report = run_of(
        (struct loop){.workers = 2, .cpus = 16, .step = 100, .wait = 90, .cpu = 4, .blocked = 196});
    struct report_loader *loader = &report->loaders[0];
    loader->fetch_decode_wait_ns = loader->fetch_ns - loader->fetch_cpu_ns;
    judge_report(report, &judged);
    ck_assert_int_eq(judged.diagnosis.limit, LIMIT_FEW_WORKERS);
}
END_TEST

START_TEST(restarts_want_persistent_workers)
{
    struct report *report =
        run_of((struct loop){.workers = 4, .cpus = 16, .step = 40, .wait = 21, .cpu = 10});
    struct report_loader *loader = &report->loaders[0];
    loader->epochs = 10;
    loader->start_wait_ns = MS(1600);
    loader->end_wait_ns = MS(500);
    expect(
        report, "restarts",
        "Set persistent_workers=True, if the dataset stays the same: about 2.0x, 20.0 ms a step.");
    loader->persistent_workers = true;
    expect(report, "restarts",
           "Make an epoch longer, by going over the data several times in it: at most 2.3x.");
}
END_TEST

START_TEST(pinning_is_not_helped_by_workers)
{
    struct report *report = run_of(
        (struct loop){.workers = 8, .cpus = 16, .step = 73, .wait = 51, .cpu = 200, .pin = 70});
    expect(report, "pinning", SHRINK ": at most 3.6x.");
    report->mode = MODE_OBSERVE;
    expect(report, "pinning", "Set FEEDSHIM_MODE=on: about 2.6x, 28.0 ms a step.");
}
END_TEST

START_TEST(added_workers_must_share_the_cores_with_pinning)
{
    struct report *report = run_of(
        (struct loop){.workers = 8, .cpus = 16, .step = 160, .wait = 100, .cpu = 1220, .pin = 60});
    expect(report, "few_workers",
           "Set num_workers=15, or FEEDSHIM_LOADER_WORKERS=auto: about 1.7x, 94.6 ms a step.");
    report->loaders[0].pinned_bytes = 1;
    expect(report, "few_workers",
           "Set num_workers=13, or FEEDSHIM_LOADER_WORKERS=auto: about 1.5x, 110 ms a step.");
}
END_TEST

START_TEST(added_workers_cannot_outrun_the_pinning)
{
    struct report *report = run_of(
        (struct loop){.workers = 2, .cpus = 64, .step = 400, .wait = 390, .cpu = 800, .pin = 40});
    report->loaders[0].pinned_bytes = 1;
    expect(report, "few_workers",
           "Set num_workers=20, or FEEDSHIM_LOADER_WORKERS=auto: about 10x, 40.0 ms a step.");
}
END_TEST

START_TEST(idle_workers_are_not_added_to)
{
    expect(run_of((struct loop){.workers = 4, .cpus = 16, .step = 50, .wait = 30, .cpu = 20}),
           "hand_over", SHRINK ": at most 2.7x.");
    expect(run_of((struct loop){.workers = 9, .cpus = 16, .step = 90, .wait = 6, .cpu = 505}),
           "hand_over", "");
}
END_TEST

START_TEST(a_wait_behind_a_busy_gpu_is_harmless)
{
    struct report *report = run_of(no_workers);
    report->loaders[0].idle_ns = report->idle_by_cause[CAUSE_HOST_WAITING] = MS(10);
    expect(report, "none", "");
}
END_TEST

START_TEST(item_may_stay_while_the_workers_set_the_pace)
{
    struct report *report =
        run_of((struct loop){.workers = 2, .cpus = 16, .step = 100, .wait = 60, .cpu = 200});
    report->sync = (struct report_sync){BATCHES, MS(3000), MS(3000)};
    judge_report(report, &judged);
    ck_assert_uint_eq(judged.advice_count, 1);
    ck_assert_str_eq(judged.advice[0].key, "add_workers");
}
END_TEST

START_TEST(added_workers_are_claimed_as_a_factor)
{
    struct report *report = run_of((struct loop){.workers = 4, .cpus = 16, .step = 40, .cpu = 120});
    report->loaders[0].workers = 0;
    expect(report, "none", "");
    ck_assert_double_eq_tol(judged.effect.speedup, 4, 0.01);
    ck_assert_ptr_nonnull(strstr(judged.effect.text, "(estimate)."));
    report->loaders[0].resize = 1;
    expect(report, "none", "");
    ck_assert_ptr_nonnull(strstr(judged.effect.text, "(estimate, without the shortcuts' gain)."));
}
END_TEST

int main(void)
{
    TCase *tests = tcase_create("diagnosis");
    tcase_add_test(tests, no_workers_and_free_cores);
    tcase_add_test(tests, the_option_is_offered_only_where_it_applies);
    tcase_add_test(tests, a_dataset_that_was_not_read_gets_the_condition);
    tcase_add_test(tests, every_step_is_named_also_beside_more_cores);
    tcase_add_test(tests, a_refusal_leaves_a_next_step);
    tcase_add_test(tests, too_few_workers);
    tcase_add_test(tests, workers_that_share_one_core_need_cores);
    tcase_add_test(tests, workers_beyond_half_the_cores_would_lose_their_decoding_threads);
    tcase_add_test(tests, storage_wants_more_workers_than_cores);
    tcase_add_test(tests, a_wait_for_a_decode_is_no_wait_for_storage);
    tcase_add_test(tests, restarts_want_persistent_workers);
    tcase_add_test(tests, pinning_is_not_helped_by_workers);
    tcase_add_test(tests, added_workers_must_share_the_cores_with_pinning);
    tcase_add_test(tests, added_workers_cannot_outrun_the_pinning);
    tcase_add_test(tests, idle_workers_are_not_added_to);
    tcase_add_test(tests, a_wait_behind_a_busy_gpu_is_harmless);
    tcase_add_test(tests, item_may_stay_while_the_workers_set_the_pace);
    tcase_add_test(tests, added_workers_are_claimed_as_a_factor);
    return unit_run("diagnosis", tests);
}
