#include "job/load.h"

#include <errno.h>
#include <fts.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "cli/cli.h"
#include "job/live.h"
#include "job/merge.h"
#include "job/read.h"
#include "job/straggler.h"
#include "report/effect.h"
#include "report/judge.h"

static void add_file(const char *path, const struct stat *status, void *context)
{
    (void)status;
    struct job *job = context;
    struct report *report = cli_allocate(1, sizeof *report);
    if (!read_report(path, report)) {
        free(report);
        job->unreadable++;
        return;
    }
    if (!report->complete && live_is_held(path))
        live_count_on(report);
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

size_t job_find_files(const char *path, job_file_fn *found, void *context)
{
    FTS *tree = fts_open((char *[]){(char *)path, NULL}, FTS_LOGICAL | FTS_NOCHDIR, by_name);
    if (!tree) {
        cli_message("%s: %s", path, strerror(errno));
        return 1;
    }
    size_t failures = 0;
    for (FTSENT *entry; (entry = fts_read(tree));) {
        int kind = entry->fts_info;
        bool is_named = entry->fts_level == FTS_ROOTLEVEL;
        if (kind == FTS_D || kind == FTS_DP || kind == FTS_DC)
            continue;
        /* A pipe is read only when it is named: one found in a folder could block for ever. */
        bool is_wanted = is_named || (kind != FTS_DEFAULT && job_is_report_name(entry->fts_name));
        if (kind == FTS_DNR || kind == FTS_ERR || (kind == FTS_NS && is_wanted)) {
            cli_message("%s: %s", entry->fts_path, strerror(entry->fts_errno));
            failures++;
        } else if (is_wanted) {
            found(entry->fts_path, entry->fts_statp, context);
        }
    }
    fts_close(tree);
    return failures;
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
        users += job_used_gpu(job->processes[i]);
    if (users == 0)
        return;
    size_t kept = 0;
    for (size_t i = 0; i < job->count; i++) {
        if (job_used_gpu(job->processes[i]))
            job->processes[kept++] = job->processes[i];
        else
            free(job->processes[i]);
    }
    job->bystanders = job->count - kept;
    job->count = kept;
}

void job_conclude(struct job *job)
{
    job_survey(job);
    job_merge(job);
    job_find_straggler(job);
    judge_report(job->straggler ? job->straggler : &job->mean, &job->judgement);
    effect_describe(&job->mean, &job->judgement);
}

struct job *job_load(const char *const *paths, size_t count)
{
    struct job *job = cli_allocate(1, sizeof *job);
    for (size_t i = 0; i < count; i++) {
        size_t failures = job_find_files(paths[i], add_file, job);
        job->unreadable += failures;
    }
    if (job->count > 0) {
        drop_repeats(job);
        drop_bystanders(job);
        job_conclude(job);
    }
    return job;
}

void job_free(struct job *job)
{
    for (size_t i = 0; i < job->count; i++)
        free(job->processes[i]);
    free(job->processes);
    free(job);
}
