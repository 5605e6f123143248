/* What a sample stands for in the cases that only a real driver produces. */
#include "common/clock.h"
#include "driver/driver.h"
#include "stats/records/backlog.h"
#include "stats/sampler/classify.h"
#include "unit.h"

static char the_context, the_event;
static CUresult event_answer;
static struct report report;
static uint64_t origin_ns;

static CUresult get_context(CUcontext *context)
{
    *context = (CUcontext)&the_context;
    return CUDA_SUCCESS;
}

static CUresult get_device(CUdevice *device)
{
    *device = 0;
    return CUDA_SUCCESS;
}

static CUresult create_event(CUevent *event, unsigned flags)
{
    *event = (CUevent)&the_event;
    return flags == CU_EVENT_DISABLE_TIMING ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

static CUresult record_event(CUevent event, CUstream stream)
{
    return event && stream == CU_STREAM_LEGACY ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

static CUresult query_event(CUevent event)
{
    return event ? event_answer : CUDA_ERROR_INVALID_VALUE;
}

static void set_up(void)
{
    driver = (struct driver_table){.cuCtxGetCurrent = get_context,
                                   .cuCtxGetDevice = get_device,
                                   .cuEventCreate = create_event,
                                   .cuEventRecord = record_event,
                                   .cuEventQuery = query_event};
    devices[0].claimed = true;
    devices[0].launches = 1;
    device_open_window(&devices[0]);
    origin_ns = devices_first_launch_ns();
}

static void enter(uint64_t asked_ms, uint64_t answered_ms, struct sample sample)
{
    struct sample samples[REPORT_DEVICES] = {sample};
    samples[0].asked_ns = origin_ns + asked_ms * NS_PER_MS;
    samples[0].answered_ns = origin_ns + answered_ms * NS_PER_MS;
    samples[0].launches = samples[0].work = devices[0].launches;
    classify_samples(samples);
    report = (struct report){0};
    classify_fill(&report);
}

static struct host_state in_upload(uint64_t since_ms, uint64_t own_ms)
{
    return (struct host_state){activity_of_copy(DIRECTION_UPLOAD, COPY_PAGEABLE), NULL,
                               origin_ns + since_ms * NS_PER_MS, own_ms * NS_PER_MS};
}

/* The answer comes when the call ends; its thread may have launched again by then. */
START_TEST(held_back_answer_is_split_into_wait_and_transfer)
{
    enter(2, 2, (struct sample){.gpu.kind = GPU_COMPUTING});
    enter(4, 50,
          (struct sample){.host = in_upload(3, 20),
                          .gpu.kind = _i ? GPU_COMPUTING : GPU_IDLE,
                          .launched_meanwhile = _i});
    ck_assert_uint_eq(report.window_ns, 50 * NS_PER_MS);
    ck_assert_uint_eq(report.idle_by_cause[CAUSE_UPLOAD], 20 * NS_PER_MS);
    ck_assert_uint_eq(report_idle_ns(&report), 20 * NS_PER_MS);
}
END_TEST

START_TEST(held_back_answer_on_an_idle_gpu_starts_with_the_call)
{
    enter(2, 2, (struct sample){.gpu.kind = GPU_IDLE});
    enter(4, 50, (struct sample){.host = in_upload(3, 20), .gpu.kind = GPU_IDLE});
    ck_assert_uint_eq(report.idle_by_cause[CAUSE_HOST_WAITING], 3 * NS_PER_MS);
    ck_assert_uint_eq(report.idle_by_cause[CAUSE_UPLOAD], 47 * NS_PER_MS);
}
END_TEST

START_TEST(held_back_answer_with_old_kernels_still_running_is_busy)
{
    enter(4, 50, (struct sample){.host = in_upload(3, 20), .gpu.kind = GPU_COMPUTING});
    ck_assert_uint_eq(report_idle_ns(&report), 0);
}
END_TEST

/* Each 10 ms has an upload of 8, whose threads keep the sampler from running until it is over. */
START_TEST(copies_that_no_sample_saw_are_counted)
{
    enter(10, 10, (struct sample){.gpu.kind = GPU_IDLE});
    for (uint64_t i = 1; i <= 20; i++)
        enter(
            10 + 10 * i, 10 + 10 * i,
            (struct sample){.gpu.kind = GPU_IDLE, .copying = {8 * i * NS_PER_MS, in_upload(0, 0)}});
    devices[0].launches++;
    enter(211, 211, (struct sample){.gpu.kind = GPU_COMPUTING});
    ck_assert_uint_eq(report.idle_by_cause[CAUSE_UPLOAD], 160 * NS_PER_MS);
    ck_assert_uint_eq(report_idle_ns(&report), 210 * NS_PER_MS);
}
END_TEST

static const struct {
    uint64_t launches_per_ms;
    CUresult event_answer;
    unsigned streams;
    uint64_t idle_us_per_ms;
} paces[] = {
    {200, CUDA_SUCCESS, 1, 600},
    {200, CUDA_ERROR_NOT_READY, 1, 0}, /* a backlog */
    {200, CUDA_SUCCESS, 2, 0},         /* another stream may hold a long kernel */
    {50, CUDA_SUCCESS, 1, 0},          /* slow enough for the driver's answer to stand */
};

START_TEST(rapid_launches_with_no_backlog_leave_the_gpu_idle)
{
    struct watched_stream *stream = streams_add(CU_STREAM_LEGACY);
    event_answer = paces[_i].event_answer;
    for (uint64_t ms = 1; ms <= 11; ms++) {
        for (uint64_t i = 0; i < paces[_i].launches_per_ms; i++) {
            uint64_t number = ++devices[0].launches;
            if (devices[0].backlog_check_due)
                backlog_check(stream, number);
        }
        enter(ms, ms,
              (struct sample){
                  .gpu = {.kind = GPU_COMPUTING, .streams_with_kernels = paces[_i].streams}});
    }
    ck_assert_uint_eq(report_idle_ns(&report), 10 * paces[_i].idle_us_per_ms * NS_PER_US);
}
END_TEST

int main(void)
{
    TCase *tests = tcase_create("classify");
    tcase_add_checked_fixture(tests, set_up, NULL);
    tcase_add_loop_test(tests, held_back_answer_is_split_into_wait_and_transfer, 0, 2);
    tcase_add_test(tests, held_back_answer_on_an_idle_gpu_starts_with_the_call);
    tcase_add_test(tests, held_back_answer_with_old_kernels_still_running_is_busy);
    tcase_add_test(tests, copies_that_no_sample_saw_are_counted);
    tcase_add_loop_test(tests, rapid_launches_with_no_backlog_leave_the_gpu_idle, 0,
                        COUNT_OF(paces));
    return unit_run("classify", tests);
}
