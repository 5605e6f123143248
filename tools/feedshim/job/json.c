#include "job/json.h"

#include <inttypes.h>

#include "report/json.h"
#include "report/judge.h"

static void put_process(struct strbuf *out, const struct report *process)
{
    if (process->rank == REPORT_UNSET)
        strbuf_put(out, "\"rank\": null");
    else
        strbuf_print(out, "\"rank\": %" PRIu64, process->rank);
    strbuf_print(out, ", \"pid\": %" PRIu64 ", \"host\": ", process->pid);
    strbuf_json_string(out, process->host);
    strbuf_print(out, ", \"complete\": %s, \"verdict\": \"%s\", \"window_s\": ",
                 process->complete ? "true" : "false", verdict_keys[verdict_of(process)]);
    strbuf_fixed(out, process->window_ns, 9 - process->scale.time_digits);
    strbuf_put(out, ", \"idle_s\": ");
    strbuf_fixed(out, report_idle_ns(process), 9 - process->scale.time_digits);
}

void job_print_json(const struct job *job, FILE *out)
{
    static char text[REPORT_JSON_SIZE];
    struct strbuf head = strbuf_start(text, sizeof text);
    strbuf_put(&head, "{\n");
    report_json_members(&head, &job->sums, &job->judgement);
    strbuf_print(
        &head,
        ",\n\"idle_share\": {\"min\": %.4f, \"median\": %.4f, \"max\": %.4f},\n\"straggler\": ",
        report_idle_share(job->least_idle), report_idle_share(job->median_idle),
        report_idle_share(job->most_idle));
    if (job->straggler) {
        strbuf_put(&head, "{");
        put_process(&head, job->straggler);
        strbuf_put(&head, ", \"evidence\": ");
        strbuf_json_string(&head, job->evidence);
        strbuf_put(&head, "}");
    } else {
        strbuf_put(&head, "null");
    }
    fprintf(out, "%s,\n\"unreadable_files\": %zu,\n\"processes\": [", text, job->unreadable);
    for (size_t i = 0; i < job->count; i++) {
        struct strbuf line = strbuf_start(text, sizeof text);
        put_process(&line, job->processes[i]);
        fprintf(out, "%s\n{%s}", i ? "," : "", text);
    }
    fputs("\n]\n}\n", out);
}
