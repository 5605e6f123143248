#include "job/since.h"

#include <stdlib.h>

#include "cli/cli.h"
#include "job/load.h"
#include "job/scale.h"
#include "job/stretch.h"

static int by_process(const void *left, const void *right)
{
    return stretch_process_order(*(struct report *const *)left, *(struct report *const *)right);
}

/* A merged snapshot does not have the processes' own figures, so only sums can be compared. */
static void keep_only_sums(struct job *job)
{
    *job->processes[0] = job->sums;
    while (job->count > 1)
        free(job->processes[--job->count]);
}

static bool subtract_all(struct job *job, struct job *earlier, const char *path)
{
    bool is_merged = earlier->count == 1 && earlier->sums.process_count > 1;
    if (is_merged)
        keep_only_sums(job);
    qsort(earlier->processes, earlier->count, sizeof(struct report *), by_process);
    size_t matched = 0;
    for (size_t i = 0; i < job->count; i++) {
        struct report *process = job->processes[i];
        struct report **before = bsearch(&process, earlier->processes, earlier->count,
                                         sizeof(struct report *), by_process);
        if (!before)
            continue;
        scale_convert(*before, process->scale, 1);
        if ((*before)->elapsed_ns > process->elapsed_ns) {
            cli_message("%s is the later snapshot; --since takes the earlier one", path);
            return false;
        }
        stretch_subtract_from_next_work(process, *before);
        matched++;
    }
    if (matched == 0)
        cli_message("%s is not a snapshot of this job: it has other processes%s", path,
                    is_merged ? ", or not all of them; take a copy of the job's folder" : "");
    return matched > 0;
}

bool job_keep_since(struct job *job, const char *path)
{
    struct job *earlier = job_load(&path, 1);
    if (earlier->count == 0 && earlier->unreadable == 0)
        cli_message("%s: no reports (*.json) found", path);
    bool fits = earlier->count > 0 && earlier->unreadable == 0 && subtract_all(job, earlier, path);
    job_free(earlier);
    if (fits)
        job_conclude(job);
    return fits;
}
