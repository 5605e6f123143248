/* The reports of a job's processes, merged and judged together. */
#ifndef FEEDSHIM_JOB_JOB_H
#define FEEDSHIM_JOB_JOB_H

#include <stdio.h>

#include "report/format.h"
#include "report/verdict.h"

struct job {
    struct report **processes; /* those that used a GPU (all, if none did), by rank */
    size_t count;
    size_t bystanders; /* left out: launchers and the like */
    size_t unreadable; /* files, each with a message already printed */
    size_t hosts, unfinished;
    bool repeats_ranks; /* probably several runs */

    struct report total; /* counts, bytes and times added up */
    struct report mean;
    const struct report *least_idle, *median_idle, *most_idle;
    const struct report *straggler; /* or NULL */
    char evidence[VERDICT_TEXT_SIZE];
    struct judgement judgement; /* of the straggler, which sets the job's pace, or of the mean */
};

/* Reads files, and the *.json files under folders. With no report, `count` is 0. */
struct job *job_load(const char *const *paths, size_t count);
void job_free(struct job *job);

/* The parts of job_load. */
void job_merge(struct job *job);
void job_find_straggler(struct job *job);

/* One site of one process. */
struct job_site {
    const struct report_site *site;
    const struct report *process;
};
/* All of them, those of one place and cause adjacent and the costliest first. The caller frees. */
struct job_site *job_sites(const struct job *job, size_t *count);
bool job_same_site(const struct report_site *a, const struct report_site *b);

/* "rank 3", or "pid 4711" without one. */
struct formatted job_name(const struct report *process);
/* Chooses at most `most` processes to list: the straggler, the least idle and the most idle. */
size_t job_choose(const struct job *job, const struct report **chosen, size_t most);

void job_print_text(const struct job *job, FILE *out);
void job_print_json(const struct job *job, FILE *out);
void job_print_html(const struct job *job, FILE *out);

bool job_is_report_name(const char *name);
/* Answers --help, or what getopt_long refused, and returns the exit status. */
int job_answer_flag(int flag, char **argv, const char *usage);
/* calloc that exits when memory runs out. */
void *job_allocate(size_t count, size_t size) __attribute__((returns_nonnull));

#define ORDER_OF(a, b) (((a) > (b)) - ((a) < (b)))

#endif
