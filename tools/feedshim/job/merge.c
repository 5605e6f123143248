#include "job/merge.h"

#include <stdlib.h>
#include <string.h>

#include "cli/cli.h"
#include "common/top_k.h"
#include "job/fields.h"
#include "job/scale.h"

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
        case FIELD_LEVEL:
            if (field->kind == FIELD_LEVEL || field->nature == NATURE_LEVEL)
                *(uint64_t *)into = max_u64(*(uint64_t *)into, *(const uint64_t *)from);
            else
                add(into, *(const uint64_t *)from);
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

/* Nodes' clocks differ and so do windows, so bin i is the same fraction of each one's run. */
static void merge_timeline(struct report_timeline *total, const struct report *part)
{
    double bin_ns = share_of(part->window_ns, REPORT_BINS);
    for (int cause = 0; cause < CAUSE_COUNT; cause++)
        for (size_t bin = 0; bin < REPORT_BINS; bin++)
            add(&total->idle_ns[cause][bin],
                whole_number(bin_ns * report_slice_share(part, cause, bin, REPORT_BINS)));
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

static void merge_loaders(struct report *total, const struct report *part)
{
    const struct field *list = fields_find(report_fields, "loaders");
    bool is_taken[REPORT_LOADERS] = {0};
    for (size_t i = 0; i < part->loader_count; i++) {
        const struct report_loader *loader = &part->loaders[i];
        size_t slot = fields_take_match(list, total, loader, is_taken);
        if (slot == REPORT_LOADERS) {
            slot--;
            report_note_further_loaders(total);
        }
        if (slot < total->loader_count) {
            merge_fields(list->fields, (char *)&total->loaders[slot], (const char *)loader);
            for (size_t j = 0; j < loader->function_count; j++)
                report_add_function(&total->loaders[slot], &loader->functions[j]);
        } else {
            is_taken[slot] = true;
            total->loaders[total->loader_count++] = *loader;
        }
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

static int by_item_then_cost(const void *left, const void *right, void *context)
{
    const struct field *list = context;
    const char *a = *(const char *const *)left;
    const char *b = *(const char *const *)right;
    int order = fields_item_order(list, a, b);
    return order ? order
                 : ORDER_OF(*(const uint64_t *)(b + list->cost->offset),
                            *(const uint64_t *)(a + list->cost->offset));
}

/* Adds up the times of like items. Their other fields are those of the costliest. */
static void merge_ranking(struct report *total, const struct field *list,
                          struct report *const *parts, size_t part_count)
{
    const char **items = cli_allocate(part_count * list->capacity, sizeof *items);
    size_t count = 0;
    for (size_t i = 0; i < part_count; i++)
        for (size_t j = 0; j < fields_list_length(list, parts[i]); j++)
            items[count++] = fields_list_item(list, parts[i], j);
    qsort_r(items, count, sizeof *items, by_item_then_cost, (void *)list);

    char *sum = cli_allocate(1, list->item_size);
    size_t kept = 0;
    for (size_t i = 0; i < count;) {
        memcpy(sum, items[i++], list->item_size);
        for (; i < count && fields_item_order(list, sum, items[i]) == 0; i++)
            for (const struct field *field = list->fields; field->key; field++)
                if (field->kind == FIELD_NS || field->kind == FIELD_COUNT)
                    add((uint64_t *)(sum + field->offset),
                        *(const uint64_t *)(items[i] + field->offset));
        kept = top_k_insert(fields_list_item(list, total, 0), kept, list->capacity, sum,
                            list->item_size, list->cost->offset);
    }
    *(size_t *)((char *)total + list->length_offset) = kept;
    free(sum);
    free(items);
}

/* The parts have one scale. */
static void add_up(struct report *total, struct report *const *parts, size_t count)
{
    *total = *parts[0];
    for (size_t i = 1; i < count; i++) {
        merge_fields(report_fields, (char *)total, (const char *)parts[i]);
        merge_gaps(total, parts[i]);
        merge_loaders(total, parts[i]);
    }
    if (count > 1) {
        total->pid = 0;
        total->device_count = 0;
        total->timeline = (struct report_timeline){.bin_ns = total->window_ns / REPORT_BINS + 1};
        for (size_t i = 0; i < count; i++)
            merge_timeline(&total->timeline, parts[i]);
    }
    for (const struct field *field = report_fields; field->key; field++)
        if (field->cost)
            merge_ranking(total, field, parts, count);
}

void job_merge(struct job *job)
{
    struct report_scale scale = scale_for_sum(job->processes, job->count);
    struct report **parts = cli_allocate(job->count, sizeof(struct report *));
    for (size_t i = 0; i < job->count; i++) {
        parts[i] = job->processes[i];
        if (!scale_equals(parts[i]->scale, scale)) {
            parts[i] = memcpy(cli_allocate(1, sizeof **parts), parts[i], sizeof **parts);
            scale_convert(parts[i], scale, 1);
        }
    }
    add_up(&job->sums, parts, job->count);
    for (size_t i = 0; i < job->count; i++) {
        if (job->processes[i] == job->quietest)
            job->sums.now = parts[i]->now;
        if (parts[i] != job->processes[i])
            free(parts[i]);
    }
    free(parts);

    const struct report_scale plain = {0};
    job->mean = job->sums;
    scale_convert(&job->mean, plain, job->sums.process_count);
    job->total_is_mean = !scale_equals(scale, plain);
    job->total = job->total_is_mean ? job->mean : job->sums;
}
