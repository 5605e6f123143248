#include "job/merge.h"

#include <stdlib.h>
#include <string.h>

#include "cli/cli.h"
#include "common/top_k.h"
#include "report/schema.h"

static void add(uint64_t *sum, uint64_t more)
{
    if (__builtin_add_overflow(*sum, more, sum))
        *sum = UINT64_MAX;
}

/* Merges each field by its kind (see model.h). Lists and bins are left to the functions below. */
static void merge_fields(const struct field *fields, char *total, const char *part)
{
    for (const struct field *field = fields; field->key; field++) {
        void *into = total + field->offset;
        const void *from = part + field->offset;
        if (field->derive)
            continue;
        switch (field->kind) {
        case FIELD_COUNT:
        case FIELD_NS:
            add(into, *(const uint64_t *)from);
            break;
        case FIELD_LEVEL:
            *(uint64_t *)into = max_u64(*(uint64_t *)into, *(const uint64_t *)from);
            break;
        case FIELD_OPTIONAL:
            if (*(uint64_t *)into != *(const uint64_t *)from)
                *(uint64_t *)into = REPORT_UNSET;
            break;
        case FIELD_FLAG:
            *(bool *)into = *(bool *)into && *(const bool *)from;
            break;
        case FIELD_NAME:
            if (strcmp(into, from) != 0)
                *(char *)into = '\0';
            break;
        case FIELD_REASON:
            if (!*(char *)into)
                memcpy(into, from, sizeof(report_REASON));
            break;
        case FIELD_RECORD:
            merge_fields(field->fields, into, from);
            break;
        default:
            break;
        }
    }
}

static void divide_fields(const struct field *fields, char *record, uint64_t divisor)
{
    for (const struct field *field = fields; field->key; field++) {
        char *value = record + field->offset;
        if (field->kind == FIELD_RECORD)
            divide_fields(field->fields, value, divisor);
        for (size_t i = 0; field->kind == FIELD_BINS && i < REPORT_BINS; i++)
            ((uint64_t *)value)[i] /= divisor;
        if ((field->kind == FIELD_COUNT || field->kind == FIELD_NS) && !field->derive)
            *(uint64_t *)value /= divisor;
    }
}

/* Nodes' clocks differ and so do windows, so bin i is the same fraction of each one's run. */
static void merge_timelines(struct job *job)
{
    struct report_timeline *timeline = &job->total.timeline;
    *timeline = (struct report_timeline){.bin_ns = job->total.window_ns / REPORT_BINS + 1};
    for (size_t i = 0; i < job->count; i++) {
        const struct report *process = job->processes[i];
        double bin_ns = share_of(process->window_ns, REPORT_BINS);
        for (int cause = 0; cause < CAUSE_COUNT; cause++)
            for (size_t bin = 0; bin < REPORT_BINS; bin++)
                add(&timeline->idle_ns[cause][bin],
                    whole_number(bin_ns * report_slice_share(process, cause, bin, REPORT_BINS)));
    }
}

/* Sorts both lists afresh, as a file's gaps may be in any order. */
static void merge_gaps(struct report *total, const struct report *part)
{
    struct report_gap gaps[2 * REPORT_GAPS];
    size_t count = total->gap_count + part->gap_count;
    memcpy(gaps, total->gaps, sizeof total->gaps);
    memcpy(gaps + total->gap_count, part->gaps, sizeof part->gaps);
    total->gap_count = 0;
    for (size_t i = 0; i < count; i++)
        total->gap_count = top_k_insert(total->gaps, total->gap_count, REPORT_GAPS, &gaps[i],
                                        sizeof *gaps, offsetof(struct report_gap, length_ns));
}

static bool is_same_loader(const struct report_loader *a, const struct report_loader *b)
{
    return strcmp(a->where, b->where) == 0 && strcmp(a->dataset, b->dataset) == 0 &&
           a->workers == b->workers && a->batch_size == b->batch_size;
}

/* Two loaders of one process may look alike, so the nth of a kind goes with the nth. */
static void merge_loaders(struct report *total, const struct report *part)
{
    bool is_taken[REPORT_LOADERS] = {0};
    for (size_t i = 0; i < part->loader_count; i++) {
        const struct report_loader *loader = &part->loaders[i];
        size_t slot = 0;
        while (slot < total->loader_count &&
               (is_taken[slot] || !is_same_loader(&total->loaders[slot], loader)))
            slot++;
        if (slot == REPORT_LOADERS)
            continue;
        is_taken[slot] = true;
        if (slot == total->loader_count) {
            total->loaders[total->loader_count++] = *loader;
            continue;
        }
        merge_fields(report_loader_fields, (char *)&total->loaders[slot], (const char *)loader);
        for (size_t j = 0; j < loader->function_count; j++)
            report_add_function(&total->loaders[slot], &loader->functions[j]);
    }
}

static int place_order(const struct report_site *a, const struct report_site *b)
{
    return a->cause != b->cause ? ORDER_OF(a->cause, b->cause) : strcmp(a->where, b->where);
}

bool job_same_site(const struct report_site *a, const struct report_site *b)
{
    return place_order(a, b) == 0;
}

static int by_place_then_cost(const void *left, const void *right)
{
    const struct report_site *a = ((const struct job_site *)left)->site;
    const struct report_site *b = ((const struct job_site *)right)->site;
    int order = place_order(a, b);
    return order ? order : ORDER_OF(b->idle_ns, a->idle_ns);
}

struct job_site *job_sites(const struct job *job, size_t *count)
{
    struct job_site *sites = cli_allocate(job->count * REPORT_SITES, sizeof *sites);
    *count = 0;
    for (size_t i = 0; i < job->count; i++)
        for (size_t j = 0; j < job->processes[i]->site_count; j++)
            sites[(*count)++] = (struct job_site){&job->processes[i]->sites[j], job->processes[i]};
    qsort(sites, *count, sizeof *sites, by_place_then_cost);
    return sites;
}

static void merge_sites(struct job *job)
{
    size_t count;
    struct job_site *sites = job_sites(job, &count);
    job->total.site_count = 0;
    for (size_t i = 0; i < count;) {
        struct report_site sum = *sites[i++].site;
        for (; i < count && job_same_site(&sum, sites[i].site); i++) {
            add(&sum.idle_ns, sites[i].site->idle_ns);
            add(&sum.time_ns, sites[i].site->time_ns);
        }
        job->total.site_count =
            top_k_insert(job->total.sites, job->total.site_count, REPORT_SITES, &sum, sizeof sum,
                         offsetof(struct report_site, idle_ns));
    }
    free(sites);
}

void job_merge(struct job *job)
{
    struct report *total = &job->total;
    *total = *job->processes[0];
    for (size_t i = 1; i < job->count; i++) {
        merge_fields(report_fields, (char *)total, (const char *)job->processes[i]);
        merge_gaps(total, job->processes[i]);
        merge_loaders(total, job->processes[i]);
    }
    if (job->count > 1) {
        total->pid = 0;
        total->device_count = 0;
        merge_timelines(job);
    }
    merge_sites(job);

    struct report *mean = &job->mean;
    *mean = *total;
    divide_fields(report_fields, (char *)mean, total->process_count);
    mean->process_count = total->process_count;
    for (size_t i = 0; i < mean->loader_count; i++)
        divide_fields(report_loader_fields, (char *)&mean->loaders[i], total->process_count);
    for (size_t i = 0; i < mean->site_count; i++) {
        mean->sites[i].idle_ns /= total->process_count;
        mean->sites[i].time_ns /= total->process_count;
    }
}
