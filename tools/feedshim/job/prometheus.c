#include "job/prometheus.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/strbuf.h"
#include "common/text.h"
#include "job/job.h"
#include "report/schema.h"

/* One metric of one process, while it is being written. */
struct series {
    FILE *out;
    const char *name;
    const struct report *process;
};

static void put_label(FILE *out, const char *name, const char *value)
{
    char shown[4 * REPORT_NAME_SIZE];
    text_escape(shown, sizeof shown, value);
    fprintf(out, "%s=\"", name);
    for (const char *at = shown; *at; at++) {
        if (*at == '"' || *at == '\\')
            putc('\\', out);
        putc(*at, out);
    }
    fputs("\",", out);
}

/* The name and the labels. UUID is spelt as DCGM's exporter spells it. `key` may be NULL. */
static void put_labels(const struct series *series, const struct report_device *gpu,
                       const char *key, const char *value)
{
    const struct report *process = series->process;
    FILE *out = series->out;
    fprintf(out, "%s{", series->name);
    if (key)
        put_label(out, key, value);
    if (process->rank != REPORT_UNSET)
        fprintf(out, "rank=\"%" PRIu64 "\",", process->rank);
    if (gpu) {
        put_label(out, "UUID", gpu->uuid);
        fprintf(out, "cuda_device=\"%" PRIu64 "\",", gpu->ordinal);
    }
    put_label(out, "host", process->host);
    put_label(out, "program", process->script[0] ? process->script : process->program);
    fprintf(out, "pid=\"%" PRIu64 "\"} ", process->pid);
}

static void put_seconds(const struct series *series, const struct report_device *gpu,
                        const char *cause, uint64_t ns)
{
    char text[32];
    struct strbuf number = strbuf_start(text, sizeof text);
    strbuf_fixed(&number, ns, 9 - series->process->scale.time_digits);
    put_labels(series, gpu, cause ? "cause" : NULL, cause);
    fprintf(series->out, "%s\n", text);
}

/* Figures of the whole process go with this GPU: the first that it used for long, since many a rank
 * also runs one kernel on GPU 0. NULL before the first kernel, and for a merged report. */
static const struct report_device *main_gpu(const struct report *process)
{
    uint64_t longest_ns = 0;
    for (size_t i = 0; i < process->device_count; i++)
        longest_ns = max_u64(longest_ns, process->devices[i].window_ns);
    for (size_t i = 0; i < process->device_count; i++)
        if (process->devices[i].window_ns >= longest_ns / 2)
            return &process->devices[i];
    return NULL;
}

static void put_count(const struct series *series, const char *direction, uint64_t count)
{
    put_labels(series, main_gpu(series->process), direction ? "direction" : NULL, direction);
    fprintf(series->out, "%" PRIu64 "%.*s\n", count, series->process->scale.count_digits,
            "000000000");
}

static void put_window(const struct series *series)
{
    const struct report *process = series->process;
    if (process->device_count == 0)
        put_seconds(series, NULL, NULL, process->window_ns);
    for (size_t i = 0; i < process->device_count; i++)
        put_seconds(series, &process->devices[i], NULL, process->devices[i].window_ns);
}

static void put_causes(const struct series *series, const struct report_device *gpu,
                       const uint64_t *idle_by_cause)
{
    for (int cause = 0; cause < CAUSE_COUNT; cause++)
        put_seconds(series, gpu, report_cause_keys[cause], idle_by_cause[cause]);
}

static void put_idle(const struct series *series)
{
    const struct report *process = series->process;
    if (process->device_count <= 1) {
        put_causes(series, main_gpu(process), process->idle_by_cause);
        return;
    }
    for (size_t i = 0; i < process->device_count; i++) {
        const struct report_device *gpu = &process->devices[i];
        uint64_t explained_ns = 0;
        for (int cause = 0; cause < CAUSE_COUNT; cause++)
            explained_ns += gpu->idle_by_cause[cause];
        if (explained_ns == 0 && gpu->idle_ns > 0) /* a report of the first release */
            put_seconds(series, gpu, "unknown", gpu->idle_ns);
        else
            put_causes(series, gpu, gpu->idle_by_cause);
    }
}

static void put_quiet(const struct series *series)
{
    const struct report *process = series->process;
    put_seconds(series, main_gpu(process), NULL, process->complete ? 0 : process->now.quiet_ns);
}

static void put_launches(const struct series *series)
{
    put_count(series, NULL, series->process->launches);
}

static void put_copied(const struct series *series)
{
    const struct report_direction *directions = series->process->directions;
    put_count(series, "upload", report_all_copies(&directions[DIRECTION_UPLOAD]).bytes);
    put_count(series, "download", report_all_copies(&directions[DIRECTION_DOWNLOAD]).bytes);
}

static void put_steps(const struct series *series)
{
    if (series->process->loader_count > 0)
        put_count(series, NULL, job_batches(series->process));
}

static void put_loader_wait(const struct series *series)
{
    const struct report *process = series->process;
    uint64_t wait_ns = 0;
    for (size_t i = 0; i < process->loader_count; i++)
        wait_ns += process->loaders[i].wait_ns;
    if (process->loader_count > 0)
        put_seconds(series, main_gpu(process), NULL, wait_ns);
}

static const struct metric {
    const char *name, *type, *help;
    void (*put)(const struct series *series);
} metrics[] = {
    {"feedshim_gpu_window_seconds_total", "counter",
     "Time from the first kernel to the latest GPU work.", put_window},
    {"feedshim_gpu_idle_seconds_total", "counter",
     "The part of the window in which the GPU ran no kernel, by what it waited for.", put_idle},
    {"feedshim_gpu_quiet_seconds", "gauge",
     "Time since the process last had work on a GPU; 0 once it has exited.", put_quiet},
    {"feedshim_kernel_launches_total", "counter", "Kernel and graph launches.", put_launches},
    {"feedshim_copied_bytes_total", "counter", "Bytes copied between host and GPU.", put_copied},
    {"feedshim_steps_total", "counter", "Batches taken from PyTorch DataLoaders.", put_steps},
    {"feedshim_loader_wait_seconds_total", "counter", "Time spent waiting for those batches.",
     put_loader_wait},
};

/* Prometheus refuses a repeated series, so of two processes with one pid the later one stands. */
static bool is_replaced(const struct report *process, const struct report *next)
{
    return process->rank == next->rank && process->pid == next->pid &&
           strcmp(process->host, next->host) == 0;
}

void prometheus_print(struct report *const *processes, size_t count, FILE *out)
{
    const struct job unsorted = {.processes = (struct report **)processes, .count = count};
    const struct report **sorted = job_sorted(&unsorted, job_by_identity_then_newest);
    for (const struct metric *metric = metrics; metric < metrics + sizeof metrics / sizeof *metrics;
         metric++) {
        fprintf(out, "# HELP %s %s\n# TYPE %s %s\n", metric->name, metric->help, metric->name,
                metric->type);
        for (size_t i = 0; i < count; i++)
            if (i + 1 == count || !is_replaced(sorted[i], sorted[i + 1]))
                metric->put(&(struct series){out, metric->name, sorted[i]});
    }
    free(sorted);
}
