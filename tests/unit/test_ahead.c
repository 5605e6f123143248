/* Uploading ahead, on the fake driver and without Python: so the sanitizers see it, and each of its
 * driver calls can be made to fail. */
#include <dlfcn.h>
#include <libgen.h>
#include <limits.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../fakecuda/fakecuda.h"
#include "common/thread.h"
#include "copy/ahead.h"
#include "copy/engine.h"
#include "copy/pools/reclaim.h"
#include "driver/driver.h"
#include "stats/records/process.h"
#include "unit.h"

#define BYTES (2 * MIB + 8)
#define PATIENCE 200 /* steps: any other thread's page fault wastes one */

static CUcontext context;
static CUdeviceptr destination;
static char *sources[2], filling[BYTES], result[BYTES];
static void *fake;

static THREAD_LOCAL bool is_programs_call;
static atomic_int calls_until_failure = -1;

static int fail_once(const char *name, const void *caller, const void *host)
{
    (void)name, (void)caller, (void)host;
    return !is_programs_call && calls_until_failure-- == 0 ? CUDA_ERROR_NOT_SUPPORTED : 0;
}

static bool is_old_kernel;

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
int ioctl(int descriptor, unsigned long request, ...)
{
    va_list arguments;
    va_start(arguments, request);
    void *argument = va_arg(arguments, void *);
    va_end(arguments);
    return is_old_kernel ? -1 : (int)syscall(SYS_ioctl, descriptor, request, argument);
}

static void start(bool is_pinned)
{
    char self[PATH_MAX] = "", path[PATH_MAX + 32];
    ck_assert_int_gt(readlink("/proc/self/exe", self, sizeof self - 1), 0);
    snprintf(path, sizeof path, "%s/../fakecuda/libcuda.so.1", dirname(self));
    setenv("FEEDSHIM_THREADS", "2", 1);
    setenv("FEEDSHIM_LOG", "off", 1);
    fake = dlopen(path, RTLD_NOW);
    ck_assert(fake && driver_load());
    ck_assert(!driver.cuInit(0) && !driver.cuDevicePrimaryCtxRetain(&context, 0));
    ck_assert(!driver.cuCtxSetCurrent(context) && !driver.cuMemAlloc_v2(&destination, BYTES));
    process_start();
    engine_start();
    for (int i = 0; i < 2; i++) {
        if (is_pinned)
            ck_assert(!driver.cuMemHostAlloc((void **)&sources[i], BYTES, 0));
        else
            sources[i] =
                mmap(NULL, BYTES, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    }
}

static CUresult call_driver(const void *source)
{
    is_programs_call = true;
    CUresult code = driver.cuMemcpyHtoDAsync_v2(destination, source, BYTES, NULL);
    is_programs_call = false;
    return code;
}

/* As a step's loss.item(). */
static void wait_for_the_gpu(void)
{
    struct ahead_wait wait = ahead_wait_begin();
    usleep(300);
    ahead_wait_end(wait);
}

static bool catches_up; /* in place of that wait */

/* One batch from its arrival to its end, checking what the GPU gets. */
static enum ahead_outcome step(int number, bool is_pinned, bool is_busy, bool is_written)
{
    char *source = sources[number % 2];
    memset(filling, number, BYTES);
    is_programs_call = true; /* its one driver call only asks */
    ahead_fill(source, filling, BYTES);
    struct offer *offer = NULL;
    ahead_offer(&offer, (uint64_t[]){(uintptr_t)source, BYTES}, 1, is_pinned);
    is_programs_call = false;
    if (catches_up) {
        ahead_catch_up(&offer, context);
    } else {
        ahead_want(&offer, context);
        wait_for_the_gpu();
    }
    is_programs_call = true;
    ck_assert(!driver.cuCtxSynchronize());
    ck_assert(!is_busy || !driver.cuMemsetD8Async(destination, 0, BYTES, NULL));
    is_programs_call = false;

    ahead_hand_over(offer);
    if (is_written)
        source[BYTES / 2] = filling[BYTES / 2] = (char)~number;
    struct copy_call call = {
        .to = {SIDE_DEVICE, layout_linear(destination, BYTES)},
        .from = {SIDE_HOST, layout_linear((uintptr_t)source, BYTES)},
        .bytes = BYTES,
        .stream = CU_STREAM_LEGACY,
        .is_async = true,
        .call_driver = call_driver,
        .packed = source,
    };
    CUresult code = engine_copy(&call);
    offers_note_work();

    is_programs_call = true;
    ck_assert(!code && !driver.cuMemcpyDtoH_v2(result, destination, BYTES));
    is_programs_call = false;
    ck_assert(memcmp(result, filling, BYTES) == 0);
    CUcontext target;
    return ahead_withdraw(&offer, &target, &(bool){false});
}

static void step_until_used(bool is_pinned)
{
    int number = 0;
    while (step(number, is_pinned, false, false) != AHEAD_USED)
        ck_assert_int_lt(++number, PATIENCE);
}

START_TEST(only_an_untouched_batch_is_used)
{
    bool is_pinned = _i % 2;
    is_old_kernel = _i / 2;
    start(is_pinned);
    step_until_used(is_pinned);
    ck_assert_int_eq(step(1, is_pinned, false, true), AHEAD_WASTED);
    ck_assert_int_eq(step(2, is_pinned, true, true), AHEAD_WASTED);
    step_until_used(is_pinned);
}
END_TEST

/* Each run is a process of its own, since a failure turns the context's staging off for good. */
#ifdef __SANITIZE_THREAD__
#define SWEPT_CALLS 4 /* each process takes a second to end */
#else
#define SWEPT_CALLS 64
#endif
START_TEST(any_call_of_an_upload_ahead_may_fail)
{
    bool is_pinned = _i % 3;
    catches_up = _i % 3 == 2;
    start(is_pinned);
    step_until_used(is_pinned);
    calls_until_failure = _i / 3;
    ((fakecuda_set_filter_fn *)dlsym(fake, "fakecuda_set_filter"))(fail_once);
    for (int number = 0; number < 3 || calls_until_failure >= 0; number++)
        step(number, is_pinned, number > 0, number % 2);
}
END_TEST

static atomic_bool has_ended;

static void *give_back(void *unused)
{
    driver.cuCtxSetCurrent(context);
    while (!has_ended) {
        reclaim_idle();
        usleep(300);
    }
    return unused;
}

START_TEST(its_blocks_may_be_given_back_at_any_moment)
{
    catches_up = _i == 2;
    start(_i);
    pthread_t thread;
    ck_assert(!pthread_create(&thread, NULL, give_back, NULL));
    for (int number = 0; number < 40; number++)
        step(number, _i, number % 3 == 0, false);
    has_ended = true;
    pthread_join(thread, NULL);
    ck_assert_uint_eq(reclaim_idle() + device_pool_most_held(), 0);
}
END_TEST

START_TEST(it_does_not_catch_up_while_a_context_ends)
{
    start(true);
    struct offer *offer = NULL;
    ahead_fill(sources[0], filling, BYTES);
    ahead_offer(&offer, (uint64_t[]){(uintptr_t)sources[0], BYTES}, 1, true);
    reclaim_context_ending();
    ck_assert(!ahead_catch_up(&offer, context));
    ck_assert_uint_eq(device_pool_most_held(), 0);
    reclaim_context_ended();
    ck_assert(ahead_catch_up(&offer, context));
    CUcontext target;
    ck_assert_int_eq(ahead_withdraw(&offer, &target, &(bool){false}), AHEAD_WASTED);
}
END_TEST

int main(void)
{
    TCase *tests = tcase_create("ahead");
    tcase_add_loop_test(tests, only_an_untouched_batch_is_used, 0, 4);
    tcase_add_loop_test(tests, any_call_of_an_upload_ahead_may_fail, 0, 3 * SWEPT_CALLS);
    tcase_add_loop_test(tests, its_blocks_may_be_given_back_at_any_moment, 0, 3);
    tcase_add_test(tests, it_does_not_catch_up_while_a_context_ends);
    return unit_run("ahead", tests);
}
