#include "job/load.h"

#include <errno.h>
#include <fts.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "cli/cli.h"
#include "job/merge.h"
#include "job/read.h"
#include "job/straggler.h"
#include "report/judge.h"
#include "report/saving.h"

static void add_file(struct job *job, const char *path)
{
    struct report *report = cli_allocate(1, sizeof *report);
    if (!read_report(path, report)) {
        free(report);
        job->unreadable++;
        return;
    }
    if ((job->count & (job->count - 1)) == 0) /* full at each power of two */
        job->processes = cli_check_memory(
            reallocarray(job->processes, 2 * job->count + 1, sizeof(struct report *)));
    job->processes[job->count++] = report;
}

bool job_is_report_name(const char *name)
{
    const char *extension = strrchr(name, '.');
    bool is_macos_metadata = strncmp(name, "._", 2) == 0;
    return extension && strcasecmp(extension, ".json") == 0 && !is_macos_metadata;
}

static int by_name(const FTSENT **a, const FTSENT **b)
{
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

static void add_path(struct job *job, const char *path)
{
    FTS *tree = fts_open((char *[]){(char *)path, NULL}, FTS_LOGICAL, by_name);
    if (!tree) {
        add_file(job, path); /* for its message */
        return;
    }
    for (FTSENT *entry; (entry = fts_read(tree));) {
        int kind = entry->fts_info;
        if (kind == FTS_DNR || kind == FTS_ERR) {
            cli_message("%s: %s", entry->fts_path, strerror(entry->fts_errno));
            job->unreadable++;
        } else if (kind != FTS_D && kind != FTS_DP && kind != FTS_DC) {
            /* A pipe is read only when it is named: one found in a folder could block for ever. */
            if (entry->fts_level == FTS_ROOTLEVEL ||
                (kind != FTS_DEFAULT && job_is_report_name(entry->fts_name)))
                add_file(job, entry->fts_path);
        }
    }
    fts_close(tree);
}

static bool used_gpu(const struct report *report)
{
    return report->window_ns > 0 || report->launches > 0 ||
           report_all_copies(&report->directions[DIRECTION_UPLOAD]).count > 0 ||
           report_all_copies(&report->directions[DIRECTION_DOWNLOAD]).count > 0;
}

/* One process may have several files: copies, or snapshots from different times. */
static void drop_repeats(struct job *job)
{
    qsort(job->processes, job->count, sizeof(struct report *), job_by_identity_then_newest);
    size_t kept = 1;
    for (size_t i = 1; i < job->count; i++) {
        if (job_identity_order(job->processes[kept - 1], job->processes[i]) == 0)
            free(job->processes[i]);
        else
            job->processes[kept++] = job->processes[i];
    }
    job->count = kept;
}

static void drop_bystanders(struct job *job)
{
    size_t users = 0;
    for (size_t i = 0; i < job->count; i++)
        users += used_gpu(job->processes[i]);
    if (users == 0)
        return;
    size_t kept = 0;
    for (size_t i = 0; i < job->count; i++) {
        if (used_gpu(job->processes[i]))
            job->processes[kept++] = job->processes[i];
        else
            free(job->processes[i]);
    }
    job->bystanders = job->count - kept;
    job->count = kept;
}

static int by_host(const void *a, const void *b)
{
    return strcmp((*(struct report *const *)a)->host, (*(struct report *const *)b)->host);
}

static void survey(struct job *job)
{
    const struct report **processes = job_sorted(job, by_host);
    for (size_t i = 0; i < job->count; i++) {
        const struct report *process = job->processes[i];
        job->hosts += i == 0 || by_host(&processes[i - 1], &processes[i]) != 0;
        job->unfinished += !process->complete;
        if (i > 0 && process->rank != REPORT_UNSET && process->rank == job->processes[i - 1]->rank)
            job->repeats_ranks = true;
    }
    qsort(processes, job->count, sizeof(struct report *), job_by_idle_share);
    job->least_idle = processes[0];
    job->median_idle = processes[(job->count - 1) / 2];
    job->most_idle = processes[job->count - 1];
    free(processes);
}

struct job *job_load(const char *const *paths, size_t count)
{
    struct job *job = cli_allocate(1, sizeof *job);
    for (size_t i = 0; i < count; i++)
        add_path(job, paths[i]);
    if (job->count == 0)
        return job;
    drop_repeats(job);
    drop_bystanders(job);
    survey(job);
    job_merge(job);
    job_find_straggler(job);
    judge_report(job->straggler ? job->straggler : &job->mean, &job->judgement);
    saving_estimate(&job->mean, &job->judgement);
    return job;
}

void job_free(struct job *job)
{
    for (size_t i = 0; i < job->count; i++)
        free(job->processes[i]);
    free(job->processes);
    free(job);
}
