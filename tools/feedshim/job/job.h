/* The reports of a job's processes, merged and judged together. */
#ifndef FEEDSHIM_JOB_JOB_H
#define FEEDSHIM_JOB_JOB_H

#include "report/format.h"
#include "report/judgement.h"

struct job {
    struct report **processes; /* those that used a GPU (all, if none did), by rank */
    size_t count;
    size_t bystanders; /* processes left out for doing no GPU work, such as launchers */
    size_t unreadable; /* files, each with a message already printed */
    size_t hosts, unfinished;
    bool repeats_ranks; /* probably several runs */

    struct report sums; /* counts, bytes and times added up; mind its `scale` */
    struct report mean;
    struct report total; /* for display: the sums, unless they have lost digits */
    bool total_is_mean;
    const struct report *least_idle, *median_idle, *most_idle;
    const struct report
        *quietest; /* longest without GPU work, of the unfinished if there are any */
    const struct report *straggler;   /* or NULL */
    char evidence[VERDICT_TEXT_SIZE]; /* why that rank, or why none */
    struct judgement judgement; /* of the straggler, which sets the job's pace, or of the mean */
};

/* Fills in the counts of hosts and unfinished processes, the least, median and most idle, and the
 * quietest. The job has at least one process. */
void job_survey(struct job *job);
bool job_used_gpu(const struct report *process);
/* Of all the process's loaders together. */
uint64_t job_batches(const struct report *process);

/* "rank 3", or "pid 4711" without one. */
struct formatted job_name(const struct report *process);
/* Chooses at most `most` processes to list: the straggler, the least idle and the most idle. */
size_t job_choose(const struct job *job, const struct report **chosen, size_t most);

/* Orders by rank, host, pid and start time; 0 if both reports are of the same process. */
int job_identity_order(const struct report *a, const struct report *b);
/* qsort comparators for an array of pointers to reports. */
int job_by_identity_then_newest(const void *left, const void *right);
int job_by_idle_share(const void *left, const void *right);
/* A sorted copy of job->processes. The caller frees the array. */
const struct report **job_sorted(const struct job *job, int (*order)(const void *, const void *));

/* -1, 0 or 1, as a qsort comparator returns. */
#define ORDER_OF(a, b) (((a) > (b)) - ((a) < (b)))

#endif
