#include "publish/final.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include "common/log.h"
#include "common/safe_write.h"
#include "common/thread.h"
#include "publish/outputs.h"
#include "publish/snapshot.h"
#include "report/text.h"
#include "stats/records/pause_gate.h"
#include "stats/records/process.h"

#define FILES_PATIENCE_S 3
#define STDERR_PATIENCE_S 2

/* A step that overruns is left running, so later ones read its results only once it says so. */
struct step {
    void (*run)(void);
    sem_t done;
};

static struct report report;
static atomic_bool has_report, is_printed, has_written;
static struct outputs_result result;

static void *run_step(void *argument)
{
    struct step *step = argument;
    step->run();
    sem_post(&step->done);
    return NULL;
}

static bool ends_within(struct step *step, time_t patience_s)
{
    struct timespec limit;
    clock_gettime(CLOCK_REALTIME, &limit);
    limit.tv_sec += patience_s;
    while (sem_timedwait(&step->done, &limit) != 0)
        if (errno != EINTR)
            return false;
    return true;
}

static bool run_within(struct step *step, time_t patience_s)
{
    sem_init(&step->done, 0, 0);
    if (!thread_start("feedshim-exit", run_step, step))
        run_step(step);
    return ends_within(step, patience_s);
}

static bool wants_stderr(void)
{
    return strcmp(options_get()->report, "stderr") == 0;
}

static void print_once(void)
{
    static char text[REPORT_TEXT_SIZE];
    struct text_style style = {report_wants_colour(STDERR_FILENO), options_get()->full_report};
    if (!atomic_exchange(&is_printed, true))
        safe_write_stderr(text, report_render_text(&report, style, text, sizeof text));
}

static void take_and_print(void)
{
    has_report = snapshot_take(&report, true);
    if (has_report && wants_stderr() && !outputs_go_to_run())
        print_once();
}

static void write_files(void)
{
    outputs_write_final(&report, &result);
    has_written = true;
}

/* A report that reached none of its readers goes to stderr after all. */
static void make_up_for_files(void)
{
    bool has_hung = !has_written;
    if (has_hung)
        log_warn("cannot write %s: no answer for %d s", outputs_in_progress(), FILES_PATIENCE_S);
    else if (result.problem[0])
        log_warn("%s", result.problem);
    if (has_hung || (!result.is_collected && (result.any_failed || wants_stderr())))
        print_once();
}

void final_publish(void)
{
    static struct step first = {.run = take_and_print};
    static struct step second = {.run = write_files};
    static struct step third = {.run = make_up_for_files};
    static atomic_flag was_called = ATOMIC_FLAG_INIT;
    if (!process_is_original() || atomic_flag_test_and_set(&was_called))
        return;
    int saved_errno = errno;
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pause_gate_close();
    bool is_stderr_stuck = !run_within(&first, STDERR_PATIENCE_S);
    /* Or the snapshot is slow: it reads a native program's symbols from its files. */
    if (is_stderr_stuck && !has_report)
        is_stderr_stuck = !ends_within(&first, FILES_PATIENCE_S);
    if (has_report && outputs_any()) {
        run_within(&second, FILES_PATIENCE_S);
        if (!is_stderr_stuck)
            run_within(&third, STDERR_PATIENCE_S);
    }
    pthread_setcancelstate(cancel_state, NULL);
    errno = saved_errno;
}
