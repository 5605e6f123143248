/* A job as JSON: a report of the totals, which reads back like any other, and a line a process. */
#include <inttypes.h>

#include "job/job.h"
#include "report/json.h"

static void put_process(struct writer *out, const struct report *process)
{
    if (process->rank == REPORT_UNSET)
        writer_put(out, "\"rank\": null");
    else
        writer_print(out, "\"rank\": %" PRIu64, process->rank);
    writer_print(out, ", \"pid\": %" PRIu64 ", \"host\": ", process->pid);
    writer_json_string(out, process->host);
    writer_print(out, ", \"complete\": %s, \"verdict\": \"%s\", \"window_s\": ",
                 process->complete ? "true" : "false", verdict_keys[verdict_of(process)]);
    writer_fixed(out, process->window_ns, 9);
    writer_put(out, ", \"idle_s\": ");
    writer_fixed(out, report_idle_ns(process), 9);
}

void job_print_json(const struct job *job, FILE *out)
{
    static char text[REPORT_JSON_SIZE];
    struct writer head = writer_start(text, sizeof text);
    writer_put(&head, "{\n");
    report_json_members(&head, &job->total, &job->judgement);
    writer_print(
        &head,
        ",\n\"idle_share\": {\"min\": %.4f, \"median\": %.4f, \"max\": %.4f},\n\"straggler\": ",
        report_idle_share(job->least_idle), report_idle_share(job->median_idle),
        report_idle_share(job->most_idle));
    if (job->straggler) {
        writer_put(&head, "{");
        put_process(&head, job->straggler);
        writer_put(&head, ", \"evidence\": ");
        writer_json_string(&head, job->evidence);
        writer_put(&head, "}");
    } else {
        writer_put(&head, "null");
    }
    fprintf(out, "%s,\n\"unreadable_files\": %zu,\n\"processes\": [", text, job->unreadable);
    for (size_t i = 0; i < job->count; i++) {
        struct writer line = writer_start(text, sizeof text);
        put_process(&line, job->processes[i]);
        fprintf(out, "%s\n{%s}", i ? "," : "", text);
    }
    fputs("\n]\n}\n", out);
}
