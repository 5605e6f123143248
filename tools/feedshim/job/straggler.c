#include "job/straggler.h"

#include <stdio.h>
#include <stdlib.h>

#include "cli/cli.h"
#include "job/merge.h"
#include "report/judge.h"
#include "report/period.h"
#include "report/schema.h"

#define STANDS_OUT 0.1 /* of the rank's judged period */
#define RARELY 0.002   /* a share that sampling hardly tells from none */
#define SITE_BYTES 32

typedef double measure(const struct report *rank);

/* The rank at one end of a measure. */
struct outlier {
    const struct report *rank;
    double value;
    double typical, median; /* the medians of the other ranks, and of all */
};

/* The ranks that ran long enough to compare; a view that owns nothing but the array. */
struct ranks {
    struct report **all;
    size_t count;
};

static int by_value(const void *a, const void *b)
{
    return ORDER_OF(((const struct outlier *)a)->value, ((const struct outlier *)b)->value);
}

static struct outlier find_end(const struct ranks *ranks, measure *of, bool highest)
{
    struct outlier *values = cli_allocate(ranks->count, sizeof *values);
    for (size_t i = 0; i < ranks->count; i++)
        values[i] = (struct outlier){.rank = ranks->all[i], .value = of(ranks->all[i])};
    qsort(values, ranks->count, sizeof *values, by_value);
    struct outlier end = values[highest ? ranks->count - 1 : 0];
    end.typical = values[highest ? (ranks->count - 2) / 2 : (ranks->count + 1) / 2].value;
    end.median = values[(ranks->count - 1) / 2].value;
    free(values);
    return end;
}

static double period_ns(const struct report *rank)
{
    return (double)report_judged(rank).window_ns;
}

static double idle_share(const struct report *rank)
{
    struct report_period period = report_judged(rank);
    return period_idle_share(&period);
}

static double share_of_period(const struct report *rank, uint64_t ns)
{
    return share_of(ns, report_judged(rank).window_ns);
}

static double collective_share(const struct report *rank)
{
    double share = 0;
    for (size_t i = 0; i < rank->site_count; i++)
        if (report_site_is_collective(&rank->sites[i]))
            share += share_of_period(rank, report_site_idle_ns(rank, &rank->sites[i]));
    return share;
}

static double launch_rate(const struct report *rank)
{
    return share_of_period(rank, report_judged(rank).launches);
}

static double warm_up_ns(const struct report *rank)
{
    return (double)rank->window_ns - period_ns(rank);
}

static double sync_share(const struct report *rank)
{
    return share_of_period(rank, report_judged(rank).sync.blocked_ns);
}

/* Per launch, as the snapshots of a running job are not from the same moment. */
static double own_idle_per_launch(const struct report *rank)
{
    return (idle_share(rank) - collective_share(rank)) / launch_rate(rank);
}

static double busy_per_launch(const struct report *rank)
{
    return (1 - idle_share(rank)) / launch_rate(rank);
}

static double as_share(const struct report *rank, double ns_per_launch)
{
    return ns_per_launch * launch_rate(rank);
}

static bool waits_least_in_collectives(struct job *job, const struct ranks *ranks)
{
    struct outlier end = find_end(ranks, collective_share, false);
    if (end.typical - end.value < STANDS_OUT)
        return false;
    job->straggler = end.rank;
    snprintf(job->evidence, sizeof job->evidence,
             "The others wait for it: they sit idle in collectives for %s of the run, it for %s.",
             format_percent(end.typical).text, format_percent(end.value).text);
    return true;
}

/* Estimates the launches since `start_ns` from the steady rate. The real total caps that, since a
 * warm-up may have launched nothing. */
static double launches_from(const struct report *rank, double start_ns)
{
    double estimate = launch_rate(rank) * ((double)rank->window_ns - start_ns);
    return min_double(estimate, (double)rank->launches);
}

/* Whether at least half of the other ranks launch clearly more. Each rank's warm-up ends at a
 * moment of its own, so all are counted from the earliest. */
static bool has_fewer_kernels(const struct report *rank, const struct ranks *ranks)
{
    double start_ns = find_end(ranks, warm_up_ns, false).value;
    double own = launches_from(rank, start_ns);
    size_t ahead = 0;
    for (size_t i = 0; i < ranks->count; i++)
        ahead += own < (1 - STANDS_OUT) * launches_from(ranks->all[i], start_ns);
    return 2 * ahead >= ranks->count - 1;
}

static bool starves_most(struct job *job, const struct ranks *ranks)
{
    struct outlier end = find_end(ranks, own_idle_per_launch, true);
    double excess = as_share(end.rank, end.value - end.typical);
    /* A rank with fewer kernels in the same idle time is not slower. */
    double typical_idle = find_end(ranks, idle_share, true).typical;
    bool is_idler = idle_share(end.rank) - typical_idle > STANDS_OUT / 2;
    if (excess < STANDS_OUT || (has_fewer_kernels(end.rank, ranks) && !is_idler))
        return false;
    job->straggler = end.rank;
    struct outlier sync = find_end(ranks, sync_share, false);
    bool others_block = sync.rank == end.rank && sync.typical - sync.value >= STANDS_OUT;
    snprintf(job->evidence, sizeof job->evidence,
             "Its GPU sits idle %s longer than the others' for the same work.%s",
             format_time(whole_number(excess * period_ns(end.rank))).text,
             others_block
                 ? " They block longer in synchronisation, as when a collective waits for it."
                 : "");
    return true;
}

/* Needs three ranks: of two, one computing longer looks the same as the other one starving. */
static bool computes_longest(struct job *job, const struct ranks *ranks)
{
    struct outlier end = find_end(ranks, busy_per_launch, true);
    double excess = as_share(end.rank, end.value - end.typical);
    bool others_idle =
        find_end(ranks, idle_share, false).median - idle_share(end.rank) >= STANDS_OUT;
    if (ranks->count < 3 || excess < STANDS_OUT || !others_idle)
        return false;
    job->straggler = end.rank;
    snprintf(job->evidence, sizeof job->evidence,
             "Its kernels take %s longer than the others': a slower GPU, or more work.",
             format_time(whole_number(excess * period_ns(end.rank))).text);
    return true;
}

/* Runs the two tests that divide by launches, on the ranks that have any. */
static bool is_slowest_per_launch(struct job *job, const struct ranks *ranks)
{
    struct ranks launching = {cli_allocate(ranks->count, sizeof(struct report *)), 0};
    for (size_t i = 0; i < ranks->count; i++)
        if (report_judged(ranks->all[i]).launches)
            launching.all[launching.count++] = ranks->all[i];
    bool is_found = launching.count >= 2 &&
                    (starves_most(job, &launching) || computes_longest(job, &launching));
    free(launching.all);
    return is_found;
}

/* A rank that idles much longer in one place, or for one cause, than any other rank does. */
struct oddity {
    const struct report *rank;
    const struct report_site *site; /* or NULL */
    enum cause cause;
    double share, runner_up;
};

struct oddities {
    struct oddity best;
    const struct report *rival; /* another rank that stands out as clearly */
    double rival_score;
};

/* Scores how likely an oddity is to be what delays the job, rather than a wait for another rank.
 * Every rank spends time in a collective, but only the straggler in what delays it, so a place
 * scores higher the less the other ranks idle there. Python's collectives block (MPI's spin), so a
 * Python rank that is not blocked cannot be waiting in one, and scores far higher. */
static double exclusiveness(const struct oddity *oddity)
{
    if (!oddity->rank)
        return 0;
    bool cannot_be_waiting = report_is_python(oddity->rank) && oddity->cause != CAUSE_HOST_WAITING;
    return oddity->share / (oddity->runner_up + RARELY) / (cannot_be_waiting ? RARELY : 1);
}

static void consider(struct oddities *found, struct oddity next)
{
    if (next.share - next.runner_up < STANDS_OUT || next.share < 2 * next.runner_up)
        return;
    if (exclusiveness(&next) > exclusiveness(&found->best)) {
        struct oddity displaced = found->best;
        found->best = next;
        next = displaced;
    }
    if (next.rank != found->best.rank && exclusiveness(&next) > found->rival_score) {
        found->rival = next.rank;
        found->rival_score = exclusiveness(&next);
    }
}

static void note_share(struct oddity *oddity, const struct report *rank, uint64_t ns)
{
    double share = share_of_period(rank, ns);
    if (share > oddity->share) {
        oddity->runner_up = oddity->share;
        oddity->share = share;
        oddity->rank = rank;
    } else if (share > oddity->runner_up) {
        oddity->runner_up = share;
    }
}

static bool is_comparable(const struct report *process)
{
    return process->rank != REPORT_UNSET && verdict_of(process) != VERDICT_TOO_SHORT;
}

static void consider_sites(const struct job *job, struct oddities *found)
{
    size_t count;
    struct job_site *sites = job_sites(job, &count);
    for (size_t i = 0; i < count;) {
        struct oddity oddity = {.site = sites[i].site, .cause = sites[i].site->cause};
        for (; i < count && job_same_site(oddity.site, sites[i].site); i++)
            if (is_comparable(sites[i].process))
                note_share(&oddity, sites[i].process,
                           report_site_idle_ns(sites[i].process, sites[i].site));
        if (oddity.cause != CAUSE_SYNC && !report_site_is_collective(oddity.site))
            consider(found, oddity);
    }
    free(sites);
}

static bool idles_elsewhere(struct job *job, const struct ranks *ranks)
{
    struct oddities found = {0};
    consider_sites(job, &found);
    /* Two ranks that idle for different causes both stand out, and only for Python ranks can
     * exclusiveness() choose between them. */
    bool causes_tell = ranks->count > 2 || report_is_python(ranks->all[0]);
    for (int cause = 0; causes_tell && cause < CAUSE_COUNT; cause++) {
        struct oddity oddity = {.cause = cause};
        for (size_t i = 0; i < ranks->count; i++)
            note_share(&oddity, ranks->all[i], report_judged(ranks->all[i]).idle_by_cause[cause]);
        consider(&found, oddity);
    }
    const struct oddity *best = &found.best;
    if (!best->rank)
        return false;
    if (found.rival && exclusiveness(best) < 3 * found.rival_score) {
        snprintf(job->evidence, sizeof job->evidence,
                 "Unclear: %s and %s idle in different places; one may be waiting for the other.",
                 job_name(best->rank).text, job_name(found.rival).text);
        return false;
    }
    job->straggler = best->rank;
    snprintf(job->evidence, sizeof job->evidence,
             "It idles for %s of the run %s %s, no other rank for more than %s; the others "
             "probably wait for it.",
             format_percent(best->share).text, best->site ? "at" : "with",
             best->site ? format_site(best->site->where, SITE_BYTES).text
                        : report_cause_texts[best->cause],
             format_percent(best->runner_up).text);
    return true;
}

void job_find_straggler(struct job *job)
{
    job->straggler = NULL;
    job->evidence[0] = '\0';
    struct ranks ranks = {cli_allocate(job->count, sizeof(struct report *)), 0};
    for (size_t i = 0; i < job->count; i++)
        if (is_comparable(job->processes[i]))
            ranks.all[ranks.count++] = job->processes[i];
    if (ranks.count >= 2 && !waits_least_in_collectives(job, &ranks) &&
        !is_slowest_per_launch(job, &ranks) && !idles_elsewhere(job, &ranks) && !job->evidence[0])
        snprintf(job->evidence, sizeof job->evidence, "None: no rank stands out.");
    free(ranks.all);
}
