#include "tally.h"

#include <err.h>
#include <math.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/clock.h"
#include "crowd.h"
#include "ratio.h"
#include "settings.h"

#define MAX_SAMPLES ((size_t)MAX_ROUNDS * MAX_PROCESSES * TALLY_SAMPLES_PER_ROUND)

#define SETTLE_NS (300 * NS_PER_US)
#define WANTED_MARGIN 0.01
#define CLEAR_GAIN 1.1

struct series {
    atomic_size_t count;
    atomic_uint_fast64_t cpu_ns, operations;
    atomic_bool wrong;
    double seconds[MAX_SAMPLES];
};

struct summary {
    double median, low, high, mean, cpu; /* low and high are the quartiles */
};

static struct series *series; /* one for each variant, shared between the processes */
static atomic_bool *is_close; /* likewise; the leader writes it */
static FILE *json;
static bool failed;

/* The leader's. */
static struct {
    struct ratio speed;
    size_t counted; /* samples of each variant */
    uint64_t deadline_ns;
} rounds;

void tally_open(void)
{
    series = crowd_share(VARIANT_COUNT * sizeof *series);
    is_close = crowd_share(sizeof *is_close);
    json = fopen(settings.json ? settings.json : "/dev/null", "a");
    if (!json)
        err(2, "cannot write %s", settings.json);
    setvbuf(json, NULL, _IOLBF, 0);
    setvbuf(stdout, NULL, _IOLBF, 0);
}

void tally_make_plain(char *text)
{
    for (; *text; text++)
        if (*text < ' ' || *text > '~' || *text == '"' || *text == '\\')
            *text = '?';
}

void tally_print_header(bool gpu_occupied)
{
    if (!crowd_leads())
        return;
    char gpu[128];
    CUDA_CHECK(raw.DeviceGetName(gpu, sizeof gpu, 0));
    tally_make_plain(gpu);
    fprintf(json, "{\"gpu\": \"%s\", \"simulated\": %s, \"occupied\": %s}\n", gpu,
            cuda_is_fake() ? "true" : "false", gpu_occupied ? "true" : "false");

    if (gpu_occupied)
        puts("# Another process is computing on this GPU: launches and small uploads wait for it.");
    if (cuda_is_fake())
        puts("# This is the fake driver: the timings are simulated and say nothing about a GPU.");
    printf("# %s, %u CPUs%s", gpu, crowd_usable_cpus(), settings.busy ? ", all busy" : "");
    if (settings.processes > 1)
        printf(", %u processes", settings.processes);
    for (char **variable = environ; *variable; variable++)
        if (strncmp(*variable, "FEEDSHIM_", strlen("FEEDSHIM_")) == 0)
            printf(" %s", *variable);
    printf("\n# median us (half the interquartile range, %%), GB/s, CPU us; speed against stock by "
           "median and mean\n%-21s %-35s %-35s %-35s %6s %6s %6s %7s\n",
           "row", "      stock", "   feedshim", "     pinned", "median", "mean", "margin",
           "/pinned");
}

void tally_add(enum variant variant, double seconds)
{
    size_t index = atomic_fetch_add(&series[variant].count, 1);
    if (index >= MAX_SAMPLES)
        errx(1, "too many samples in one row");
    series[variant].seconds[index] = seconds;
}

static double total_from(const struct series *one, size_t first)
{
    double total = 0;
    for (size_t i = first; i < one->count; i++)
        total += one->seconds[i];
    return total;
}

static bool judge_round(void)
{
    if (rounds.speed.rounds == 0)
        rounds.deadline_ns = clock_now_ns() + settings.close_ms * NS_PER_MS;
    ratio_add(&rounds.speed, total_from(&series[VARIANT_STOCK], rounds.counted),
              total_from(&series[VARIANT_FEEDSHIM], rounds.counted));
    rounds.counted = series[VARIANT_STOCK].count;
    double margin = ratio_margin(&rounds.speed);
    return margin > WANTED_MARGIN && ratio_value(&rounds.speed) - margin < CLEAR_GAIN &&
           clock_now_ns() < rounds.deadline_ns &&
           rounds.counted + (size_t)MAX_PROCESSES * TALLY_SAMPLES_PER_ROUND <= MAX_SAMPLES;
}

bool tally_end_round(void)
{
    crowd_meet();
    if (crowd_leads())
        *is_close = judge_round();
    crowd_meet();
    return *is_close;
}

void sleep_ns(uint64_t nanoseconds)
{
    struct timespec span = {(time_t)(nanoseconds / NS_PER_S), (long)(nanoseconds % NS_PER_S)};
    nanosleep(&span, NULL);
}

void tally_settle(void)
{
    sleep_ns(SETTLE_NS);
}

uint64_t tally_cpu_begin(void)
{
    return clock_read_ns(CLOCK_PROCESS_CPUTIME_ID);
}

void tally_cpu_end(enum variant variant, uint64_t begin, unsigned operations)
{
    tally_settle();
    series[variant].cpu_ns += tally_cpu_begin() - begin;
    series[variant].operations += operations;
}

void tally_wrong_bytes(enum variant variant)
{
    series[variant].wrong = true;
    failed = true;
}

bool tally_failed(void)
{
    return failed;
}

static int compare_seconds(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static double quantile(const struct series *sorted, double share)
{
    double position = share * (double)(sorted->count - 1);
    size_t below = (size_t)position;
    size_t above = below + 1 < sorted->count ? below + 1 : below;
    double weight = position - (double)below;
    return sorted->seconds[below] * (1 - weight) + sorted->seconds[above] * weight;
}

static struct summary summarise(struct series *one)
{
    qsort(one->seconds, one->count, sizeof one->seconds[0], compare_seconds);
    return (struct summary){
        .median = quantile(one, 0.5),
        .low = quantile(one, 0.25),
        .high = quantile(one, 0.75),
        .mean = total_from(one, 0) / (double)one->count,
        .cpu = (double)one->cpu_ns / NS_PER_S / (double)one->operations,
    };
}

static void print_variant(enum variant variant, const struct summary *summary, size_t bytes)
{
    char rate[16] = "";
    if (bytes)
        snprintf(rate, sizeof rate, "%.1f", (double)bytes / summary->median / 1e9);
    printf(" %11.*f (%4.1f) %5s %10.1f", bytes ? 1 : 3, summary->median * 1e6,
           50 * (summary->high - summary->low) / summary->median, rate, summary->cpu * 1e6);
    fprintf(json,
            "%s\"%s\": {\"median_s\": %.6g, \"q1_s\": %.6g, \"q3_s\": %.6g, \"mean_s\": %.6g, "
            "\"cpu_s\": %.6g, \"samples\": %zu}",
            variant ? ", " : "", variant_name(variant), summary->median, summary->low,
            summary->high, summary->mean, summary->cpu, (size_t)series[variant].count);
}

static void print_row(const char *name, size_t bytes)
{
    printf("%-21s", name);
    fprintf(json, "{\"row\": \"%s\", \"bytes\": %zu, \"variants\": {", name, bytes);
    struct summary summaries[VARIANT_COUNT] = {0};
    for (enum variant variant = 0; variant < VARIANT_COUNT; variant++) {
        if (series[variant].count == 0) {
            printf(" %35s", "");
            continue;
        }
        summaries[variant] = summarise(&series[variant]);
        print_variant(variant, &summaries[variant], bytes);
    }

    const struct summary *stock = &summaries[VARIANT_STOCK], *ours = &summaries[VARIANT_FEEDSHIM];
    printf(" %5.2fx %5.2fx", stock->median / ours->median, stock->mean / ours->mean);
    fputc('}', json);
    if (rounds.speed.rounds > 1) {
        printf(" %6.2f", ratio_margin(&rounds.speed));
        fprintf(json, ", \"margin\": %.6g", ratio_margin(&rounds.speed));
    } else if (bytes) {
        printf(" %6s", "");
    }
    memset(&rounds, 0, sizeof rounds);
    if (series[VARIANT_PINNED].count)
        printf(" %7.2f", summaries[VARIANT_PINNED].median / ours->median);
    if (!bytes)
        printf(" %+.0f ns", (ours->median - stock->median) * 1e9);
    bool wrong = false;
    for (enum variant variant = 0; variant < VARIANT_COUNT; variant++) {
        if (series[variant].wrong)
            printf(" WRONG BYTES (%s)", variant_name(variant));
        wrong |= series[variant].wrong;
        memset(&series[variant], 0, offsetof(struct series, seconds));
    }
    putchar('\n');
    fprintf(json, ", \"wrong\": %s}\n", wrong ? "true" : "false");
}

void tally_print_row(const char *name, size_t bytes)
{
    crowd_meet();
    if (crowd_leads())
        print_row(name, bytes);
    crowd_meet();
}

void tally_print_added_cost(const char *name)
{
    if (settings.processes > 1)
        return; /* their samples are not in pairs */
    static struct series added;
    added.count = series[VARIANT_STOCK].count;
    for (size_t i = 0; i < added.count; i++)
        added.seconds[i] = series[VARIANT_FEEDSHIM].seconds[i] - series[VARIANT_STOCK].seconds[i];
    qsort(added.seconds, added.count, sizeof added.seconds[0], compare_seconds);

    /* The count of samples below the true median is binomial; this is 1.96 of its deviations. */
    double reach = fmin(0.5, 0.98 / sqrt((double)added.count));
    char figure[64];
    snprintf(figure, sizeof figure, "%s/added", name);
    tally_print_figure(figure, quantile(&added, 0.5) * 1e9, "ns");
    snprintf(figure, sizeof figure, "%s/added-margin", name);
    tally_print_figure(
        figure, (quantile(&added, 0.5 + reach) - quantile(&added, 0.5 - reach)) / 2 * 1e9, "ns");
}

void tally_print_figure(const char *name, double value, const char *unit)
{
    if (!crowd_leads())
        return;
    printf("%-33s %.3f %s\n", name, value, unit);
    fprintf(json, "{\"figure\": \"%s\", \"value\": %.6g, \"unit\": \"%s\"}\n", name, value, unit);
}
