#include "common/clock.h"
#include "stats/records/trace.h"
#include "stats/sampler/timeline.h"
#include "unit.h"

static struct timeline timelines[REPORT_DEVICES];
static struct report report;

static void add(size_t device, uint64_t length_ms, struct stretch stretch)
{
    stretch.start_ns = timelines[device].all.end_ns;
    stretch.end_ns = stretch.start_ns + length_ms * NS_PER_MS;
    timeline_add(&timelines[device], &stretch);
}

static void busy(size_t device, uint64_t length_ms)
{
    add(device, length_ms, (struct stretch){.kind = STRETCH_BUSY, .had_work = true});
}

static void idle(size_t device, uint64_t length_ms, enum activity cause)
{
    add(device, length_ms, (struct stretch){.kind = STRETCH_IDLE, .cause = cause});
}

static void fill(void)
{
    const struct timeline_totals *windows[REPORT_DEVICES];
    for (size_t i = 0; i < REPORT_DEVICES; i++)
        windows[i] = timeline_window(&timelines[i], false);
    report = (struct report){0};
    timeline_fill(&report, windows);
}

START_TEST(idle_time_counts_only_once_work_follows)
{
    busy(0, 100);
    idle(0, 5000, ACTIVITY_HOST_WAITING);
    fill();
    ck_assert_uint_eq(report.window_ns, 100 * NS_PER_MS);
    ck_assert_uint_eq(report_idle_ns(&report), 0);
    ck_assert_uint_eq(report.gap_count, 0);

    busy(0, 100);
    fill();
    ck_assert_uint_eq(report.window_ns, 5200 * NS_PER_MS);
    ck_assert_uint_eq(report.idle_by_cause[CAUSE_HOST_WAITING], 5000 * NS_PER_MS);
}
END_TEST

START_TEST(timeline_keeps_every_nanosecond_over_a_month)
{
    const uint64_t hour_ms = UINT64_C(3600) * 1000;
    for (int hour = 0; hour < 24 * 30; hour++) {
        idle(0, hour < 24 ? hour_ms - 7 : 0, ACTIVITY_ALLOC);
        busy(0, hour < 24 ? 7 : hour_ms);
    }
    fill();
    uint64_t total_ns = 0;
    for (size_t bin = 0; bin < REPORT_BINS; bin++) {
        uint64_t idle_ns = report.timeline.idle_ns[CAUSE_ALLOCATION][bin];
        ck_assert_uint_le(idle_ns, report.timeline.bin_ns);
        ck_assert(!idle_ns || bin * report.timeline.bin_ns < 24 * hour_ms * NS_PER_MS);
        total_ns += idle_ns;
    }
    ck_assert_uint_eq(total_ns, 24 * (hour_ms - 7) * NS_PER_MS);
    ck_assert_uint_ge(report.timeline.bin_ns * REPORT_BINS, report.window_ns);
}
END_TEST

START_TEST(worst_gaps_come_first_with_their_main_cause)
{
    for (uint64_t length_ms = 10; length_ms < 30; length_ms++) {
        idle(0, length_ms, ACTIVITY_HOST_RUNNING);
        busy(0, 1);
    }
    uint64_t start_ns = timelines[0].all.end_ns;
    idle(0, 20, ACTIVITY_HOST_WAITING);
    idle(0, 30, activity_of_copy(DIRECTION_UPLOAD, COPY_PINNED));
    busy(0, 1);
    fill();
    ck_assert_uint_eq(report.gap_count, REPORT_GAPS);
    ck_assert_uint_eq(report.gaps[0].start_ns, start_ns);
    ck_assert_uint_eq(report.gaps[0].length_ns, 50 * NS_PER_MS);
    ck_assert_int_eq(report.gaps[0].cause, CAUSE_UPLOAD);
    ck_assert_uint_eq(report.gaps[REPORT_GAPS - 1].length_ns, (31 - REPORT_GAPS) * NS_PER_MS);
}
END_TEST

START_TEST(idle_samples_between_launches_are_no_gap)
{
    for (int i = 0; i < 100; i++)
        add(0, 2,
            (struct stretch){.kind = STRETCH_IDLE,
                             .cause = ACTIVITY_HOST_RUNNING,
                             .had_launch = true,
                             .had_work = true});
    fill();
    ck_assert_uint_eq(report_idle_ns(&report), 200 * NS_PER_MS);
    ck_assert_uint_eq(report.gap_count, 0);
}
END_TEST

/* Late in a run, one sample can stand for 12 ms in which kernels were launched. */
START_TEST(a_gap_must_outlast_two_samples_at_the_pace_of_its_time)
{
    bool is_traced = _i;
    if (is_traced)
        trace_start();
    busy(0, 60000);
    idle(0, 12, ACTIVITY_HOST_RUNNING);
    busy(0, 1);
    idle(0, 20, ACTIVITY_HOST_WAITING);
    busy(0, 1);
    fill();
    ck_assert_uint_eq(report.gap_count, is_traced ? 2 : 1);
    ck_assert_uint_eq(report.gaps[0].length_ns, 20 * NS_PER_MS);
    ck_assert_uint_eq(report_idle_ns(&report), 32 * NS_PER_MS);
}
END_TEST

START_TEST(a_device_that_was_only_touched_does_not_halve_the_share)
{
    idle(0, 9000, ACTIVITY_HOST_WAITING);
    busy(0, 1000);
    busy(3, 1);
    fill();
    ck_assert_uint_eq(report.device_count, 2);
    ck_assert_uint_eq(report.devices[1].ordinal, 3);
    ck_assert_uint_eq(report_idle_ns(&report) / (10 * NS_PER_MS), 899);
}
END_TEST

int main(void)
{
    TCase *tests = tcase_create("timeline");
    tcase_add_test(tests, idle_time_counts_only_once_work_follows);
    tcase_add_test(tests, timeline_keeps_every_nanosecond_over_a_month);
    tcase_add_test(tests, worst_gaps_come_first_with_their_main_cause);
    tcase_add_test(tests, idle_samples_between_launches_are_no_gap);
    tcase_add_loop_test(tests, a_gap_must_outlast_two_samples_at_the_pace_of_its_time, 0, 2);
    tcase_add_test(tests, a_device_that_was_only_touched_does_not_halve_the_share);
    return unit_run("timeline", tests);
}
