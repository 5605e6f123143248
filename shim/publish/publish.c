#include "publish/publish.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/exit.h"
#include "common/lock.h"
#include "common/log.h"
#include "common/numbers.h"
#include "common/path_pattern.h"
#include "common/safe_write.h"
#include "common/thread.h"
#include "publish/atomic_file.h"
#include "publish/snapshot.h"
#include "python/interpreter.h"
#include "report/json.h"
#include "report/text.h"
#include "stats/records/pause_gate.h"
#include "stats/records/process.h"
#include "stats/records/trace.h"

#define FIRST_DELAY_NS (50 * NS_PER_MS)
#define PERIOD_NS (2 * NS_PER_S)
#define WRITES_PER_TRACE 5
#define EXIT_PATIENCE_S 10

enum {
    TEXT,
    JSON,
    TRACE,
    RUN, /* the JSON again, for `feedshim run` to collect */
    OUTPUT_COUNT,
};

/* Guards all that follows. */
static struct lock lock = LOCK_INITIALIZER(LOCK_PUBLISH);
static struct report report;
static char buffer[REPORT_JSON_SIZE];
static struct atomic_file files[OUTPUT_COUNT];
static bool is_unusable[OUTPUT_COUNT]; /* wanted, but its pattern gave no path */

static const char *const variables[] = {
    [TEXT] = "FEEDSHIM_REPORT", [JSON] = "FEEDSHIM_JSON", [TRACE] = "FEEDSHIM_TRACE"};

static size_t render_text(int descriptor, const struct report *source)
{
    struct text_style style = {report_wants_colour(descriptor), options_get()->full_report};
    return report_render_text(source, style, buffer, sizeof buffer);
}

static int write_text(int descriptor, const struct report *source)
{
    return safe_write(descriptor, buffer, render_text(descriptor, source));
}

static int write_json(int descriptor, const struct report *source)
{
    return safe_write(descriptor, buffer, report_render_json(source, buffer, sizeof buffer));
}

static bool is_wanted(size_t output)
{
    return files[output].path[0] != '\0';
}

static int write_output(size_t output)
{
    static atomic_file_content_fn *const contents[] = {
        [TEXT] = write_text, [JSON] = write_json, [TRACE] = trace_write, [RUN] = write_json};
    return atomic_file_write(&files[output], contents[output], &report);
}

static bool is_rewritten(size_t output)
{
    return is_wanted(output) && !atomic_file_is_stream(&files[output]);
}

/* Errors are ignored here: the next write tries again, and the final one reports them. */
static void write_interim(void)
{
    static unsigned writes;
    static uint64_t traced;
    if (is_rewritten(RUN))
        write_output(RUN);
    if (is_rewritten(JSON))
        write_output(JSON);
    uint64_t version = trace_version();
    if (writes++ % WRITES_PER_TRACE == 0 && version != traced && is_rewritten(TRACE) &&
        write_output(TRACE) == 0)
        traced = version;
}

static void *run(void *unused)
{
    thread_leave_descriptors();
    uint64_t delay_ns = FIRST_DELAY_NS;
    while (!exit_has_begun()) {
        nanosleep(&(struct timespec){(time_t)(delay_ns / NS_PER_S), (long)(delay_ns % NS_PER_S)},
                  NULL);
        lock_take(&lock);
        if (!exit_has_begun() && snapshot_take(&report, false)) {
            write_interim();
            delay_ns = min_u64(4 * delay_ns, PERIOD_NS);
        }
        lock_release(&lock);
    }
    return unused;
}

static void write_final(void)
{
    bool any_failed = false;
    bool is_collected = is_wanted(RUN) && write_output(RUN) == 0;
    for (size_t output = TEXT; output <= TRACE; output++) {
        int error = is_wanted(output) ? write_output(output) : 0;
        if (error && !any_failed)
            log_warn("cannot write %s to %s: %s", variables[output], files[output].path,
                     strerror_r(error, buffer, sizeof buffer));
        any_failed |= error || is_unusable[output];
    }
    if (!is_collected && (any_failed || strcmp(options_get()->report, "stderr") == 0)) {
        safe_write_stderr(buffer, render_text(STDERR_FILENO, &report));
    }
}

/* Writes the exit report, once, though both Python and the C library may call it. */
static void publish_final(void)
{
    static atomic_flag was_called = ATOMIC_FLAG_INIT;
    if (!process_is_original() || atomic_flag_test_and_set(&was_called))
        return;
    int saved_errno = errno;
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pause_gate_close();
    if (lock_take_within(&lock, EXIT_PATIENCE_S * NS_PER_S)) {
        if (snapshot_take(&report, true))
            write_final();
        lock_release(&lock);
    } else {
        log_warn("no report: its file has not answered for %d s", EXIT_PATIENCE_S);
    }
    pthread_setcancelstate(cancel_state, NULL);
    errno = saved_errno;
}

static void open_output(size_t output, const char *pattern)
{
    if (!pattern[0])
        return;
    const char *problem = path_pattern_expand(pattern, buffer, PATH_MAX);
    if (problem)
        log_warn("cannot use %s=%s: %s", variables[output], pattern, problem);
    else
        atomic_file_open(&files[output], buffer, true);
    is_unusable[output] = problem != NULL;
}

static void open_outputs(const struct options *options)
{
    if (strcmp(options->report, "stderr") != 0 && strcmp(options->report, "none") != 0)
        open_output(TEXT, options->report);
    open_output(JSON, options->json);
    open_output(TRACE, options->trace);

    char name[PATH_MAX];
    if (options->run_dir[0] == '/' && !path_pattern_expand("/%h-%p", name, sizeof name)) {
        (void)snprintf(buffer, sizeof buffer, "%s%s-%" PRIu64 ".json", options->run_dir, name,
                       clock_now_ns());
        atomic_file_open(&files[RUN], buffer, false);
    }
}

void publish_open(void)
{
    open_outputs(options_get());
    if (is_wanted(TRACE))
        trace_start();
    /* After Ctrl-C Python ends by the signal, past the C library's exit handlers. */
    if (process_is_python())
        interpreter_at_exit(publish_final);
    if (atexit(publish_final) != 0) {
        log_warn("no report: cannot register an exit handler");
        exit_begin(); /* nothing would announce the real exit, so no added driver call is safe */
    }
}

void publish_start_thread(void)
{
    if ((is_wanted(JSON) || is_wanted(TRACE) || is_wanted(RUN)) &&
        !thread_start("feedshim-report", run, NULL))
        log_info("cannot start the report thread: files are written only at exit");
}
