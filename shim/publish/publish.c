#include "publish/publish.h"

#include <stdlib.h>

#include "common/clock.h"
#include "common/exit.h"
#include "common/hash.h"
#include "common/log.h"
#include "common/numbers.h"
#include "common/thread.h"
#include "publish/final.h"
#include "publish/outputs.h"
#include "publish/snapshot.h"
#include "python/interpreter.h"
#include "stats/records/process.h"

#define FIRST_DELAY_NS (50 * NS_PER_MS)
#define PERIOD_NS (2 * NS_PER_S)
/* While only the clock moves, the JSON is rewritten each time its age has grown by this factor. */
#define QUIET_GROWTH 4

/* Of all but the figures that grow by themselves. */
static uint64_t hash_content(const struct report *report)
{
    static struct report copy;
    copy = *report;
    copy.elapsed_ns = copy.startup_ns = 0;
    copy.now = (struct report_now){0};
    return hash_bytes(HASH_START, &copy, sizeof copy);
}

/* A notebook may sit idle for days. The few writes in that time keep `now` from going stale. */
static void publish_interim(const struct report *report)
{
    static uint64_t written_hash;
    static uint64_t changed_at_ns;
    static uint64_t due_after_ns;
    uint64_t hash = hash_content(report);
    bool has_changed = hash != written_hash;
    bool is_news = has_changed || report->elapsed_ns - changed_at_ns >= due_after_ns;
    if (!outputs_write_interim(report, is_news) || !is_news)
        return;
    written_hash = hash;
    changed_at_ns = has_changed ? report->elapsed_ns : changed_at_ns;
    due_after_ns = has_changed ? PERIOD_NS : QUIET_GROWTH * due_after_ns;
}

static void *run(void *unused)
{
    static struct report report;
    thread_leave_descriptors();
    uint64_t delay_ns = FIRST_DELAY_NS;
    while (!exit_has_begun()) {
        nanosleep(&(struct timespec){(time_t)(delay_ns / NS_PER_S), (long)(delay_ns % NS_PER_S)},
                  NULL);
        if (!exit_has_begun() && snapshot_take(&report, false)) {
            publish_interim(&report);
            delay_ns = min_u64(4 * delay_ns, PERIOD_NS);
        }
    }
    return unused;
}

void publish_open(void)
{
    outputs_open();
    /* After Ctrl-C Python ends by the signal, past the C library's exit handlers. */
    if (process_is_python())
        interpreter_at_exit(final_publish);
    if (atexit(final_publish) != 0) {
        log_warn("no report: cannot register an exit handler");
        exit_begin(); /* nothing would announce the real exit, so no added driver call is safe */
    }
}

void publish_start_thread(void)
{
    if (outputs_are_rewritten() && !thread_start("feedshim-report", run, NULL))
        log_info("cannot start the report thread: files are written only at exit");
}
