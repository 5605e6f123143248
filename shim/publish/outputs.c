#include "publish/outputs.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "common/clock.h"
#include "common/exit.h"
#include "common/lock.h"
#include "common/log.h"
#include "common/path_pattern.h"
#include "common/safe_write.h"
#include "publish/atomic_file.h"
#include "report/json.h"
#include "report/text.h"
#include "stats/records/trace.h"

#define WRITES_PER_TRACE 5

/* In the order of writing, the largest last. */
enum {
    RUN, /* the JSON again, for `feedshim run` to collect */
    TEXT,
    JSON,
    TRACE,
    OUTPUT_COUNT,
};

static const char *const variables[] = {[RUN] = "FEEDSHIM_RUN_DIR",
                                        [TEXT] = "FEEDSHIM_REPORT",
                                        [JSON] = "FEEDSHIM_JSON",
                                        [TRACE] = "FEEDSHIM_TRACE"};

/* Constant after outputs_open. */
static bool is_wanted[OUTPUT_COUNT];
static bool any_unusable; /* wanted, but its pattern gave no path */

static struct lock lock = LOCK_INITIALIZER(LOCK_REPORT_FILES);
static char buffer[REPORT_JSON_SIZE];
static struct atomic_file files[OUTPUT_COUNT];
static _Atomic size_t in_progress;

static int write_text(int descriptor, const struct report *source)
{
    struct text_style style = {report_wants_colour(descriptor), options_get()->full_report};
    return safe_write(descriptor, buffer, report_render_text(source, style, buffer, sizeof buffer));
}

static int write_json(int descriptor, const struct report *source)
{
    return safe_write(descriptor, buffer, report_render_json(source, buffer, sizeof buffer));
}

static int write_output(size_t output, const struct report *report, bool is_final)
{
    static atomic_file_content_fn *const contents[] = {
        [TEXT] = write_text, [JSON] = write_json, [TRACE] = trace_write, [RUN] = write_json};
    if (!is_wanted[output])
        return 0;
    in_progress = output;
    if (!is_final && atomic_file_is_stream(&files[output]))
        return 0;
    return atomic_file_write(&files[output], contents[output], report);
}

/* Errors get no warning here: the next write tries again, and the final one reports them. */
bool outputs_write_interim(const struct report *report, bool is_news)
{
    static unsigned writes;
    static uint64_t traced;
    int error = 0;
    lock_take(&lock);
    if (is_news && !exit_has_begun()) {
        error |= write_output(RUN, report, false);
        error |= write_output(JSON, report, false);
    }
    uint64_t version = trace_version();
    if (writes++ % WRITES_PER_TRACE == 0 && version != traced && !exit_has_begun() &&
        write_output(TRACE, report, false) == 0)
        traced = version;
    lock_release(&lock);
    return !error;
}

void outputs_write_final(const struct report *report, struct outputs_result *result)
{
    lock_take(&lock);
    result->is_collected = is_wanted[RUN] && write_output(RUN, report, true) == 0;
    result->any_failed = any_unusable;
    for (size_t output = TEXT; output <= TRACE; output++) {
        int error = write_output(output, report, true);
        if (error && !result->any_failed)
            (void)snprintf(result->problem, sizeof result->problem, "cannot write %s to %.800s: %s",
                           variables[output], files[output].path,
                           strerror_r(error, buffer, sizeof buffer));
        result->any_failed |= error != 0;
    }
    lock_release(&lock);
}

const char *outputs_in_progress(void)
{
    return variables[atomic_load(&in_progress)];
}

bool outputs_are_rewritten(void)
{
    return is_wanted[JSON] || is_wanted[TRACE] || is_wanted[RUN];
}

bool outputs_go_to_run(void)
{
    return is_wanted[RUN];
}

bool outputs_any(void)
{
    return outputs_are_rewritten() || is_wanted[TEXT] || any_unusable;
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
    any_unusable |= problem != NULL;
}

void outputs_open(void)
{
    const struct options *options = options_get();
    if (strcmp(options->report, "stderr") != 0 && strcmp(options->report, "none") != 0)
        open_output(TEXT, options->report);
    open_output(JSON, options->json);
    open_output(TRACE, options->trace);

    static char name[PATH_MAX];
    if (options->run_dir[0] == '/' && !path_pattern_expand("/%h-%p", name, sizeof name)) {
        (void)snprintf(buffer, sizeof buffer, "%s%s-%" PRIu64 ".json", options->run_dir, name,
                       clock_now_ns());
        atomic_file_open(&files[RUN], buffer, false);
    }
    for (size_t output = 0; output < OUTPUT_COUNT; output++)
        is_wanted[output] = files[output].path[0] != '\0';
    if (is_wanted[TRACE])
        trace_start();
}
