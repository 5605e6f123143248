#include "job/job.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/cli.h"

int job_identity_order(const struct report *a, const struct report *b)
{
    int order = ORDER_OF(a->rank, b->rank);
    order = order ? order : strcmp(a->host, b->host);
    order = order ? order : ORDER_OF(a->pid, b->pid);
    return order ? order : ORDER_OF(a->started_unix_ms, b->started_unix_ms);
}

int job_by_identity_then_newest(const void *left, const void *right)
{
    const struct report *a = *(struct report *const *)left;
    const struct report *b = *(struct report *const *)right;
    int order = job_identity_order(a, b);
    order = order ? order : ORDER_OF(b->complete, a->complete);
    return order ? order : ORDER_OF(b->elapsed_ns, a->elapsed_ns);
}

int job_by_idle_share(const void *left, const void *right)
{
    const struct report *a = *(struct report *const *)left;
    const struct report *b = *(struct report *const *)right;
    int order = ORDER_OF(report_idle_share(a), report_idle_share(b));
    return order ? order : job_identity_order(a, b);
}

const struct report **job_sorted(const struct job *job, int (*order)(const void *, const void *))
{
    const struct report **processes = cli_allocate(job->count, sizeof(struct report *));
    memcpy(processes, job->processes, job->count * sizeof(struct report *));
    qsort(processes, job->count, sizeof(struct report *), order);
    return processes;
}

struct formatted job_name(const struct report *process)
{
    struct formatted name;
    if (process->rank != REPORT_UNSET)
        snprintf(name.text, sizeof name.text, "rank %" PRIu64, process->rank);
    else if (process->process_count > 1)
        snprintf(name.text, sizeof name.text, "%" PRIu64 " merged", process->process_count);
    else
        snprintf(name.text, sizeof name.text, "pid %" PRIu64, process->pid);
    return name;
}

size_t job_choose(const struct job *job, const struct report **chosen, size_t most)
{
    const struct report **by_idle = job_sorted(job, job_by_idle_share);
    size_t count = 0;
    if (job->straggler && most > 0)
        chosen[count++] = job->straggler;
    for (size_t i = 0; i < job->count && count < most; i++) {
        const struct report *next = by_idle[i == 0 ? 0 : job->count - i];
        if (next != job->straggler)
            chosen[count++] = next;
    }
    free(by_idle);
    qsort(chosen, count, sizeof(struct report *), job_by_identity_then_newest);
    return count;
}

bool job_used_gpu(const struct report *report)
{
    return report->window_ns > 0 || report->launches > 0 ||
           report_all_copies(&report->directions[DIRECTION_UPLOAD]).count > 0 ||
           report_all_copies(&report->directions[DIRECTION_DOWNLOAD]).count > 0;
}

static int by_host(const void *a, const void *b)
{
    return strcmp((*(struct report *const *)a)->host, (*(struct report *const *)b)->host);
}

void job_survey(struct job *job)
{
    const struct report **processes = job_sorted(job, by_host);
    job->hosts = job->unfinished = 0;
    for (size_t i = 0; i < job->count; i++) {
        const struct report *process = job->processes[i];
        job->hosts += i == 0 || by_host(&processes[i - 1], &processes[i]) != 0;
        job->unfinished += !process->complete;
        const struct report *rival = i > 0 ? job->quietest : process;
        bool is_quieter = process->complete == rival->complete
                              ? process->now.quiet_ns >= rival->now.quiet_ns
                              : rival->complete;
        job->quietest = is_quieter ? process : rival;
        if (i > 0 && process->rank != REPORT_UNSET && process->rank == job->processes[i - 1]->rank)
            job->repeats_ranks = true;
    }
    qsort(processes, job->count, sizeof(struct report *), job_by_idle_share);
    job->least_idle = processes[0];
    job->median_idle = processes[(job->count - 1) / 2];
    job->most_idle = processes[job->count - 1];
    free(processes);
}

uint64_t job_batches(const struct report *process)
{
    uint64_t batches = 0;
    for (size_t i = 0; i < process->loader_count; i++)
        batches += process->loaders[i].batches;
    return batches;
}
