#include "tally.h"

#include <err.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/clock.h"
#include "crowd.h"
#include "ratio.h"
#include "settings.h"

#define MAX_SAMPLES ((size_t)MAX_ROUNDS * MAX_PROCESSES * TALLY_SAMPLES_PER_ROUND)

#define SETTLE_US 300
#define WANTED_MARGIN 0.01
#define CLEAR_GAIN 1.1

struct series {
    atomic_size_t count;
    atomic_uint_fast64_t cpu_ns, operations;
    atomic_bool wrong;
    double seconds[MAX_SAMPLES];
};

static struct series *series; /* one for each variant, shared between the processes */
static atomic_bool *is_close; /* likewise; the leader writes it */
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
    setvbuf(stdout, NULL, _IOLBF, 0);
}

void tally_print_header(bool gpu_occupied)
{
    if (!crowd_leads())
        return;
    char gpu[128];
    CUDA_CHECK(raw.DeviceGetName(gpu, sizeof gpu, 0));
    for (char *letter = gpu; *letter; letter++)
        if (*letter < ' ' || *letter > '~' || *letter == '"' || *letter == '\\')
            *letter = '?';
    printf("{\"gpu\": \"%s\", \"simulated\": %s, \"occupied\": %s}\n", gpu,
           cuda_is_fake() ? "true" : "false", gpu_occupied ? "true" : "false");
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

void tally_settle(void)
{
    usleep(SETTLE_US);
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

static void print_row(const char *name, size_t bytes)
{
    printf("{\"row\": \"%s\", \"bytes\": %zu, ", name, bytes);
    if (rounds.speed.rounds > 1)
        printf("\"margin\": %.6g, ", ratio_margin(&rounds.speed));
    memset(&rounds, 0, sizeof rounds);
    printf("\"variants\": {");
    for (enum variant variant = 0; variant < VARIANT_COUNT && series[variant].count; variant++) {
        struct series *one = &series[variant];
        printf("%s\"%s\": {\"wrong\": %s, \"cpu_s\": %.6g, \"seconds\": [", variant ? ", " : "",
               variant_name(variant), one->wrong ? "true" : "false",
               (double)one->cpu_ns / NS_PER_S / (double)one->operations);
        for (size_t i = 0; i < one->count; i++)
            printf("%s%.6g", i ? "," : "", one->seconds[i]);
        printf("]}");
        memset(one, 0, offsetof(struct series, seconds));
    }
    puts("}}");
}

void tally_print_row(const char *name, size_t bytes)
{
    crowd_meet();
    if (crowd_leads())
        print_row(name, bytes);
    crowd_meet();
}
