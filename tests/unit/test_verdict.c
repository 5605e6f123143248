/* The verdict, the estimate and the advice for runs of known shape. */
#include <stdio.h>
#include <string.h>

#include "report/judge.h"
#include "report_models.h"
#include "unit.h"

static struct judgement judged;

/* Also checks what holds for all advice: ranked, capped at the idle time, worth 5%, with a fact. */
static void judge(const struct report *report, enum verdict expected)
{
    judge_report(report, &judged);
    ck_assert_str_eq(verdict_keys[judged.verdict], verdict_keys[expected]);
    uint64_t cap = report_idle_ns(report);
    for (size_t i = 0; i < judged.advice_count; i++) {
        const struct advice *advice = &judged.advice[i];
        ck_assert_uint_le(advice->likely_ns, cap);
        cap = advice->likely_ns;
        ck_assert(advice->bound == BOUND_AT_MOST || advice->gain_ns <= report_idle_ns(report));
        ck_assert_double_ge(advice->speedup, 1.05);
        ck_assert_str_ne(advice->fact, "");
    }
}

static void assert_no_prediction(void)
{
    ck_assert_uint_gt(judged.advice_count, 0);
    for (size_t i = 0; i < judged.advice_count; i++)
        ck_assert_int_eq(judged.advice[i].bound, BOUND_AT_MOST);
}

static const struct advice *find_advice(const char *key)
{
    for (size_t i = 0; i < judged.advice_count; i++)
        if (strcmp(judged.advice[i].key, key) == 0)
            return &judged.advice[i];
    return NULL;
}

static const struct advice *advice(const char *key)
{
    const struct advice *found = find_advice(key);
    ck_assert_msg(found, "no advice %s", key);
    return found;
}

static const char *site_of(const char *key)
{
    return advice(key)->where ? advice(key)->where : "";
}

/* 100 uploads of 64 MiB with `kernel_ms` of kernels in all, none hidden. */
static struct report *upload_loop(enum mode mode, enum pass_reason reason, uint64_t transfer_ms,
                                  uint64_t kernel_ms)
{
    struct report *report = model_run(mode, transfer_ms + kernel_ms);
    model_expose(report, model_copies(report, DIRECTION_UPLOAD, reason, 100, 64 * MIB, transfer_ms),
                 CAUSE_UPLOAD, "train.py:12");
    return report;
}

static struct report_copies *uploads(struct report *report, enum copy_class class)
{
    return &report->directions[DIRECTION_UPLOAD].classes[class];
}

static void sample_stock(struct report *report)
{
    report->directions[DIRECTION_UPLOAD].stock_bytes = 64 * MIB;
    report->directions[DIRECTION_UPLOAD].stock_ns = MS(9);
}

START_TEST(waiting_for_a_kernel_is_not_starvation)
{
    struct report *report = model_run(MODE_ON, 200);
    model_copies(report, DIRECTION_DOWNLOAD, PASS_SMALL, 1, 4096, 0)->queue_wait_ns = MS(200);
    judge(report, VERDICT_GPU_BOUND);
    ck_assert_uint_eq(judged.advice_count, 0);
}
END_TEST

START_TEST(host_time_alone_is_no_evidence_for_a_prediction)
{
    struct report *report = model_run(MODE_ON, 6000);
    model_idle(report, _i == 0 ? CAUSE_HOST_WAITING : CAUSE_HOST_RUNNING, 5000, "train.py:10");
    report->launches = _i == 1 ? 900000 : 100;
    judge(report, VERDICT_HOST_BOUND);
    assert_no_prediction();
    ck_assert_str_eq(judged.advice[0].key,
                     ((const char *[]){"hide_wait", "launch_less", "move_cpu_work"})[_i]);
}
END_TEST

START_TEST(garbage_collection_is_named)
{
    struct report *report = model_run(MODE_ON, 6000);
    model_idle(report, CAUSE_HOST_RUNNING, 5000, NULL);
    report->tasks[TASK_COLLECTION].idle_ns = MS(4000);
    judge(report, VERDICT_HOST_BOUND);
    ck_assert_ptr_nonnull(strstr(judged.headline, "mostly collecting garbage"));
    ck_assert_double_eq_tol(advice("freeze_heap")->speedup, 3, 0.01);
}
END_TEST

START_TEST(what_follows_warm_up_is_judged)
{
    struct report *report = model_run(MODE_ON, 6000);
    model_idle(report, CAUSE_HOST_RUNNING, 3000, NULL);
    report->tasks[TASK_COLLECTION].idle_ns = MS(2000);
    report->steady = (struct report_period){.start_ns = MS(3000), .window_ns = MS(3000)};
    report->steady.idle_by_cause[CAUSE_HOST_RUNNING] = MS(300);
    judge(report, VERDICT_GPU_BOUND);
    ck_assert_str_eq(judged.headline, "GPU idle 10% of 3.00 s: GPU-bound");
    ck_assert_uint_eq(judged.advice_count, 0);
}
END_TEST

START_TEST(memory_that_is_never_freed_is_not_promised_to_a_cache)
{
    struct report *report = upload_loop(MODE_ON, PASS_NONE, 500, 20);
    report->window_ns += MS(1500);
    report->allocations[ALLOC_DEVICE] =
        (struct report_allocations){.count = 300, .time_ns = MS(500)};
    model_idle(report, CAUSE_ALLOCATION, 500, NULL);
    model_idle(report, CAUSE_HOST_RUNNING, 1000, NULL);
    judge(report, VERDICT_HOST_BOUND);
    assert_no_prediction();
}
END_TEST

START_TEST(observe_mode_estimates_the_gain)
{
    /* Stock takes 880 ms (7.6 GB/s); staged_ms is what such a machine would take. */
    static const struct {
        uint64_t workers, link_gb_s, staged_ms;
    } machines[] = {{8, 55, 177}, {8, 0, 177}, {3, 55, 300}, {8, 13, 650}};
    struct report *report = upload_loop(MODE_OBSERVE, PASS_OBSERVE, 880, 50);
    report->workers = machines[_i].workers;
    report->link_bytes_per_s = machines[_i].link_gb_s * 1000000000;
    judge(report, VERDICT_COPY_BOUND);
    double truth = (double)MS(880 - machines[_i].staged_ms);
    ck_assert_str_eq(judged.effect.key, "would_save");
    ck_assert_double_eq_tol((double)judged.effect.idle_saved_ns, truth, 0.25 * truth);
    ck_assert_ptr_nonnull(strstr(judged.effect.text, "estimate"));
    ck_assert_ptr_nonnull(strstr(judged.effect.caveat, "FEEDSHIM_MODE=on"));
    ck_assert_double_eq(judged.effect.speedup, 0);
}
END_TEST

START_TEST(observe_mode_counts_overlap_only_with_device_staging)
{
    struct report *report = upload_loop(MODE_OBSERVE, PASS_OBSERVE, 880, 2000);
    uploads(report, COPY_PAGEABLE)->queue_wait_ns = MS(1900);
    judge(report, VERDICT_COPY_BOUND);
    ck_assert_uint_eq(judged.effect.idle_saved_ns, MS(880));
    report->options.device_pool_size = 0;
    judge(report, VERDICT_COPY_BOUND);
    ck_assert_uint_lt(judged.effect.idle_saved_ns, MS(750));
}
END_TEST

START_TEST(observe_mode_promises_nothing_on_one_core)
{
    struct report *report = upload_loop(MODE_OBSERVE, PASS_OBSERVE, 880, 50);
    report->workers = 0;
    judge(report, VERDICT_COPY_BOUND);
    ck_assert_str_eq(judged.effect.key, "none");
    ck_assert_str_eq(judged.effect.caveat, "");
}
END_TEST

START_TEST(saving_needs_a_measured_stock_rate)
{
    struct report *report = upload_loop(MODE_ON, PASS_NONE, 180, 50);
    judge(report, VERDICT_COPY_BOUND);
    ck_assert_str_eq(judged.effect.key, "unknown");
    sample_stock(report);
    judge(report, VERDICT_COPY_BOUND);
    ck_assert_str_eq(judged.effect.key, "saved");
    ck_assert_uint_eq(judged.effect.idle_saved_ns, MS(900 - 180));
    ck_assert_double_eq(judged.effect.speedup, 0);
    ck_assert_str_eq(
        judged.effect.text,
        "Ran 100 uploads (6.25 GiB) at 37.3 GB/s; the driver alone reached 7.46 GB/s.");
}
END_TEST

START_TEST(a_stalled_stock_sample_does_not_inflate_the_saving)
{
    struct report *report = upload_loop(MODE_ON, PASS_NONE, 180, 50);
    struct report_direction *up = &report->directions[DIRECTION_UPLOAD];
    up->stock_bytes = 3 * (64 * MIB);
    up->stock_ns = MS(8 + 8 + 200);
    up->stock_best_rate = 64 * MIB * 125;
    judge(report, VERDICT_COPY_BOUND);
    ck_assert_uint_eq(judged.effect.idle_saved_ns, MS(800 - 180));
    ck_assert_double_eq(judged.effect.speedup, 0);
}
END_TEST

START_TEST(hidden_copies_count_as_saved_only_if_feedshim_hid_them)
{
    struct report *report = model_run(MODE_ON, 2000);
    model_copies(report, DIRECTION_UPLOAD, PASS_NONE, 100, 64 * MIB, 180);
    sample_stock(report);
    judge(report, VERDICT_GPU_BOUND);
    ck_assert_uint_eq(judged.effect.idle_saved_ns, 0);
    ck_assert_uint_eq(judged.effect.copy_saved_ns, MS(720));
    report->engine[ENGINE_OVERLAPPED] = (struct report_tally){100, 6400 * MIB};
    judge(report, VERDICT_GPU_BOUND);
    ck_assert_uint_eq(judged.effect.idle_saved_ns, MS(900));
}
END_TEST

START_TEST(stepping_aside_is_admitted)
{
    judge(upload_loop(MODE_ON, PASS_NO_GAIN, 880, 50), VERDICT_COPY_BOUND);
    ck_assert_str_eq(judged.effect.key, "stepped_aside");
    ck_assert_uint_eq(judged.effect.idle_saved_ns, 0);
}
END_TEST

START_TEST(uploads_that_went_ahead_are_given_no_rate)
{
    struct report *report = upload_loop(MODE_ON, PASS_NONE, 6, 900);
    sample_stock(report);
    report->engine[ENGINE_AHEAD].bytes = 6144 * MIB;
    judge(report, VERDICT_GPU_BOUND);
    ck_assert_str_eq(judged.effect.text, "Uploaded 6.00 GiB ahead of the loop.");
    ck_assert_str_eq(judged.effect.key, "unknown");
}
END_TEST

START_TEST(what_was_done_for_pinned_copies_is_told)
{
    struct report *report = upload_loop(MODE_ON, PASS_PINNED, 6, 900);
    report->engine[ENGINE_SHARED_MEMCPY].bytes = 6144 * MIB;
    judge(report, VERDICT_GPU_BOUND);
    ck_assert_str_eq(judged.effect.text,
                     "Copied 6.00 GiB to or from pinned memory on several threads.");
    ck_assert_str_eq(judged.effect.key, "unknown");
}
END_TEST

START_TEST(pinned_copies_do_not_hide_what_became_of_pageable_ones)
{
    static const struct {
        enum pass_reason reason;
        uint64_t pinned_mib;
    } cases[] = {{PASS_NO_GAIN, 4}, {PASS_FAILED, 4}, {PASS_POOL_OFF, 4}, {PASS_NONE, 7168}};
    struct report *report = upload_loop(MODE_ON, cases[_i].reason, 180, 50);
    sample_stock(report);
    judge(report, VERDICT_COPY_BOUND);
    struct effect alone = judged.effect;
    report->engine[ENGINE_SHARED_MEMCPY].bytes = cases[_i].pinned_mib * MIB;
    judge(report, VERDICT_COPY_BOUND);
    ck_assert_str_eq(judged.effect.text, alone.text);
    ck_assert_str_eq(judged.effect.key, alone.key);
    ck_assert_uint_eq(judged.effect.idle_saved_ns, alone.idle_saved_ns);
}
END_TEST

START_TEST(pinned_copies_are_told_to_overlap_not_to_pin)
{
    judge(upload_loop(MODE_ON, PASS_PINNED, 130, 4), VERDICT_COPY_BOUND);
    assert_no_prediction();
    judge(upload_loop(MODE_ON, PASS_PINNED, 130, 40), VERDICT_COPY_BOUND);
    ck_assert_uint_eq(advice("overlap_copies")->gain_ns, MS(40));
    for (size_t i = 0; i < judged.advice_count; i++)
        ck_assert_ptr_null(strstr(judged.advice[i].text, "pin"));
}
END_TEST

START_TEST(prefetcher_leaves_nothing_to_fix)
{
    struct report *report = model_run(MODE_ON, 2000);
    model_copies(report, DIRECTION_UPLOAD, PASS_PINNED, 100, 64 * MIB, 1500);
    model_idle(report, CAUSE_HOST_RUNNING, 30, NULL);
    judge(report, VERDICT_GPU_BOUND);
    ck_assert_uint_eq(judged.advice_count, 0);
}
END_TEST

START_TEST(allocating_in_the_loop_gets_count_cost_site_and_cache)
{
    struct report *report = model_run(MODE_ON, 1500);
    report->allocations[ALLOC_DEVICE] = (struct report_allocations){
        .count = 10000, .frees = 10000, .time_ns = MS(1300), .peak_bytes = 100 * MIB};
    model_idle(report, CAUSE_ALLOCATION, 1200, "step+0x2c (model)");
    judge(report, VERDICT_ALLOC_BOUND);
    ck_assert_str_eq(site_of("reuse_allocations"), "step+0x2c (model)");
    ck_assert_ptr_nonnull(strstr(judged.advice[0].fact, "10,000 times"));
    ck_assert_ptr_nonnull(strstr(judged.advice[0].text, "FEEDSHIM_ALLOC_CACHE=128M"));
}
END_TEST

static struct report *loop_with_item(void)
{
    struct report *report = model_run(MODE_ON, 10000);
    snprintf(report->script, sizeof report->script, "train.py");
    report->sync =
        (struct report_sync){.count = 1000, .blocked_ns = MS(7000), .idle_after_ns = MS(1500)};
    model_idle(report, CAUSE_HOST_RUNNING, 1600, NULL);
    model_site(report, CAUSE_SYNC, 1500, "train.py:20");
    return report;
}

START_TEST(item_gains_the_idle_time_caused_not_the_time_blocked)
{
    judge(loop_with_item(), VERDICT_HOST_BOUND);
    ck_assert_uint_eq(advice("remove_syncs")->gain_ns, MS(1500));
    ck_assert_str_eq(site_of("remove_syncs"), "train.py:20");
}
END_TEST

/* Of 1,000 steps, feedshim waits in all, in all beside the loop, or only in its trials. */
START_TEST(a_loop_is_not_told_to_remove_feedshims_waits)
{
    struct report *report = loop_with_item();
    report->loader_count = 1;
    report->loaders[0].pin_memory = true;
    report->loaders[0].batches = 1000;
    report->engine[ENGINE_PACED].count = _i < 2 ? 1000 : 100;
    report->sync.count = report->engine[ENGINE_PACED].count + (_i == 0 ? 0 : _i == 1 ? 5000 : 40);
    judge(report, VERDICT_HOST_BOUND);
    const struct advice *given = advice(_i < 2 ? "overlap_copies" : "remove_syncs");
    ck_assert_uint_eq(given->gain_ns, MS(1500));
    ck_assert_int_eq(strstr(given->text, ".item()") != NULL, _i > 0);
    ck_assert_ptr_null(find_advice(_i < 2 ? "remove_syncs" : "overlap_copies"));
}
END_TEST

START_TEST(fewer_waits_gain_no_more_than_the_busiest_gpu_idles)
{
    struct report *report = loop_with_item();
    report->device_count = 2;
    report->devices[0] = (struct report_device){.window_ns = MS(10000), .idle_ns = MS(1250)};
    report->devices[1] = (struct report_device){.window_ns = MS(10000), .idle_ns = MS(1950)};
    judge(report, VERDICT_HOST_BOUND);
    ck_assert_uint_eq(advice("remove_syncs")->gain_ns, MS(1250));
}
END_TEST

START_TEST(item_may_stay_where_another_wait_would)
{
    struct report *report = loop_with_item();
    if (_i == 0) {
        model_site(report, CAUSE_SYNC, 300, "train.py:19");
        snprintf(report->sites[1].library, REPORT_NAME_SIZE, "torch/amp/grad_scaler.py");
    } else {
        model_copies(report, DIRECTION_UPLOAD, PASS_NONE, 1000, 8 * MIB, 200);
    }
    judge(report, VERDICT_HOST_BOUND);
    ck_assert_ptr_null(find_advice("remove_syncs"));
}
END_TEST

START_TEST(a_line_is_blamed_only_for_a_good_part_of_the_time)
{
    struct report *report = loop_with_item();
    report->sites[0].idle_ns = MS(20);
    judge(report, VERDICT_HOST_BOUND);
    ck_assert_str_eq(site_of("remove_syncs"), "");
}
END_TEST

START_TEST(a_rank_blocked_in_mpi_waits_for_others)
{
    struct report *report = model_run(MODE_ON, 3000);
    report->rank = 1;
    model_idle(report, CAUSE_HOST_RUNNING, 2000, "step+0x51 (solver)");
    snprintf(report->sites[0].library, REPORT_NAME_SIZE, "libmpi.so.40");
    judge(report, VERDICT_HOST_BOUND);
    ck_assert_str_eq(limit_keys[judged.diagnosis.limit], "other_ranks");
    ck_assert_uint_eq(judged.advice_count, 1);
    ck_assert_str_eq(judged.advice[0].key, "balance_ranks");
}
END_TEST

START_TEST(unsampled_time_does_not_pass_for_busy)
{
    struct report *report = model_run(MODE_ON, 5000);
    report->unmeasured_ns = MS(4400);
    model_idle(report, CAUSE_HOST_RUNNING, 500, NULL);
    judge(report, VERDICT_HOST_BOUND);
    ck_assert_ptr_nonnull(strstr(judged.headline, "idle at least 10%"));
}
END_TEST

START_TEST(start_up_is_not_idle_time)
{
    struct report *report = model_run(MODE_ON, 5000);
    report->startup_ns = MS(20000);
    judge(report, VERDICT_GPU_BOUND);
}
END_TEST

START_TEST(too_little_evidence_gives_no_verdict)
{
    struct report *report = model_run(MODE_ON, _i == 0 ? 60 : 5000);
    model_idle(report, CAUSE_HOST_WAITING, 50, NULL);
    report->samples = _i == 1 ? 0 : 100;
    report->unmeasured_ns = _i == 2 ? MS(4950) : 0;
    judge(report, VERDICT_TOO_SHORT);
    ck_assert_uint_eq(judged.advice_count, 0);
}
END_TEST

START_TEST(options_that_hold_feedshim_back_are_named)
{
    struct report *report = upload_loop(MODE_ON, PASS_POOL_OFF, 880, 50);
    report->workers = 0;
    judge(report, VERDICT_COPY_BOUND);
    ck_assert_ptr_nonnull(strstr(judged.effect.text, "FEEDSHIM_POOL_SIZE"));

    report = upload_loop(MODE_ON, PASS_SMALL, 880, 50);
    report->options.min_copy = 1024 * MIB;
    judge(report, VERDICT_COPY_BOUND);
    ck_assert_ptr_nonnull(strstr(judged.effect.caveat, "FEEDSHIM_MIN_COPY"));

    report = upload_loop(MODE_ON, PASS_NONE, 750, 50);
    report->workers = report->options.threads = 0;
    judge(report, VERDICT_COPY_BOUND);
    ck_assert_ptr_nonnull(strstr(judged.effect.caveat, "FEEDSHIM_THREADS"));

    report = upload_loop(MODE_ON, PASS_NONE, 180, 600);
    report->options.device_pool_size = 0;
    uploads(report, COPY_STAGED)->queue_wait_ns = MS(550);
    judge(report, VERDICT_COPY_BOUND);
    ck_assert_str_eq(judged.advice[0].key, "raise_device_pool_size");
    ck_assert_uint_eq(judged.advice[0].gain_ns, MS(180));

    report->options.device_pool_size = REPORT_UNSET;
    judge(report, VERDICT_COPY_BOUND);
    assert_no_prediction();
}
END_TEST

START_TEST(the_three_largest_gains_are_kept)
{
    struct report *report = model_run(MODE_ON, 20000);
    report->allocations[ALLOC_DEVICE].frees = report->sync.count = 100;
    model_idle(report, CAUSE_ALLOCATION, 1000, NULL);
    model_idle(report, CAUSE_HOST_RUNNING, 2000, NULL);
    report->sync.idle_after_ns = MS(2000);
    report->tasks[TASK_COLLECTION].idle_ns = MS(1500);
    model_expose(report, model_copies(report, DIRECTION_UPLOAD, PASS_PINNED, 50, MIB, 3000),
                 CAUSE_UPLOAD, NULL);
    judge(report, VERDICT_COPY_BOUND);
    ck_assert_uint_eq(judged.advice_count, 3);
    ck_assert_str_eq(judged.advice[0].key, "overlap_copies");
    ck_assert_str_eq(judged.advice[1].key, "remove_syncs");
    ck_assert_str_eq(judged.advice[2].key, "freeze_heap");
}
END_TEST

int main(void)
{
    TCase *tests = tcase_create("verdict");
    tcase_add_test(tests, waiting_for_a_kernel_is_not_starvation);
    tcase_add_loop_test(tests, host_time_alone_is_no_evidence_for_a_prediction, 0, 3);
    tcase_add_test(tests, garbage_collection_is_named);
    tcase_add_test(tests, fewer_waits_gain_no_more_than_the_busiest_gpu_idles);
    tcase_add_loop_test(tests, a_loop_is_not_told_to_remove_feedshims_waits, 0, 3);
    tcase_add_test(tests, what_follows_warm_up_is_judged);
    tcase_add_test(tests, memory_that_is_never_freed_is_not_promised_to_a_cache);
    tcase_add_loop_test(tests, item_may_stay_where_another_wait_would, 0, 2);
    tcase_add_test(tests, a_rank_blocked_in_mpi_waits_for_others);
    tcase_add_loop_test(tests, observe_mode_estimates_the_gain, 0, 4);
    tcase_add_test(tests, observe_mode_counts_overlap_only_with_device_staging);
    tcase_add_test(tests, observe_mode_promises_nothing_on_one_core);
    tcase_add_test(tests, saving_needs_a_measured_stock_rate);
    tcase_add_test(tests, a_stalled_stock_sample_does_not_inflate_the_saving);
    tcase_add_test(tests, hidden_copies_count_as_saved_only_if_feedshim_hid_them);
    tcase_add_test(tests, stepping_aside_is_admitted);
    tcase_add_test(tests, uploads_that_went_ahead_are_given_no_rate);
    tcase_add_test(tests, what_was_done_for_pinned_copies_is_told);
    tcase_add_loop_test(tests, pinned_copies_do_not_hide_what_became_of_pageable_ones, 0, 4);
    tcase_add_test(tests, pinned_copies_are_told_to_overlap_not_to_pin);
    tcase_add_test(tests, prefetcher_leaves_nothing_to_fix);
    tcase_add_test(tests, allocating_in_the_loop_gets_count_cost_site_and_cache);
    tcase_add_test(tests, item_gains_the_idle_time_caused_not_the_time_blocked);
    tcase_add_test(tests, a_line_is_blamed_only_for_a_good_part_of_the_time);
    tcase_add_test(tests, unsampled_time_does_not_pass_for_busy);
    tcase_add_test(tests, start_up_is_not_idle_time);
    tcase_add_loop_test(tests, too_little_evidence_gives_no_verdict, 0, 3);
    tcase_add_test(tests, options_that_hold_feedshim_back_are_named);
    tcase_add_test(tests, the_three_largest_gains_are_kept);
    return unit_run("verdict", tests);
}
