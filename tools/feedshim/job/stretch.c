#include "job/stretch.h"

#include <stdlib.h>
#include <string.h>

#include "cli/cli.h"
#include "common/clock.h"
#include "common/numbers.h"
#include "common/top_k.h"
#include "job/fields.h"
#include "job/job.h"

#define STEADY "steady"
/* A gap is found by sampling, so it may start this much after the work that it follows. */
#define GAP_SLACK_NS (20 * NS_PER_MS)

int stretch_process_order(const struct report *a, const struct report *b)
{
    int order = ORDER_OF(a->pid, b->pid);
    order = order ? order : ORDER_OF(a->started_unix_ms, b->started_unix_ms);
    order = order ? order : ORDER_OF(a->process_count, b->process_count);
    return order ? order : strcmp(a->host, b->host);
}

static uint64_t *number_at(const struct field *field, void *record)
{
    return (uint64_t *)((char *)record + field->offset);
}

static void clear(const struct field *field, uint64_t *value, void *context)
{
    (void)field, (void)context;
    *value = 0;
}

static void note_growth(const struct field *field, uint64_t *value, void *has_grown)
{
    *(bool *)has_grown |= field->nature == NATURE_GROWS && *value > 0;
}

static void subtract_record(const struct field *fields, char *later, const char *earlier);

/* NOLINTBEGIN(misc-no-recursion): as deep as the tables are nested */
/* An item that the earlier list had no room for counts whole, which overstates it by less than that
 * list's smallest. */
static void subtract_list(const struct field *list, char *later, const char *earlier)
{
    bool *is_taken = cli_allocate(list->capacity, sizeof *is_taken);
    for (size_t i = 0; i < fields_list_length(list, later); i++) {
        char *item = fields_list_item(list, later, i);
        size_t match = fields_take_match(list, earlier, item, is_taken);
        if (match < fields_list_length(list, earlier))
            subtract_record(list->fields, item, fields_list_item(list, earlier, match));
    }
    free(is_taken);
}

static void subtract_record(const struct field *fields, char *later, const char *earlier)
{
    for (const struct field *field = fields; field->key; field++) {
        bool is_number = field->kind == FIELD_COUNT || field->kind == FIELD_NS;
        if (field->kind == FIELD_RECORD)
            subtract_record(field->fields, later + field->offset, earlier + field->offset);
        else if (field->kind == FIELD_LIST)
            subtract_list(field, later, earlier);
        else if (is_number && field->nature == NATURE_GROWS && !field->derive)
            *number_at(field, later) =
                excess_u64(*number_at(field, later), *(const uint64_t *)(earlier + field->offset));
    }
}

static void tidy_record(const struct field *fields, char *record);

/* Drops the items for which nothing happened, and ranks the rest anew if the list is a ranking. */
static void tidy_list(const struct field *list, char *record)
{
    const struct field *cost = list->cost;
    char *item = cli_allocate(1, list->item_size);
    char *items = fields_list_item(list, record, 0);
    size_t kept = 0;
    for (size_t i = 0; i < fields_list_length(list, record); i++) {
        bool has_grown = false;
        memcpy(item, items + i * list->item_size, list->item_size);
        tidy_record(list->fields, item);
        fields_each_number(list->fields, item, note_growth, &has_grown);
        if (has_grown && cost)
            kept = top_k_insert(items, kept, list->capacity, item, list->item_size, cost->offset);
        else if (has_grown)
            memcpy(items + kept++ * list->item_size, item, list->item_size);
    }
    *(size_t *)(record + list->length_offset) = kept;
    free(item);
}

/* All of a stretch is judged: the objects "steady" are emptied, and each "steady_X" becomes X. */
static void tidy_record(const struct field *fields, char *record)
{
    for (const struct field *field = fields; field->key; field++) {
        const struct field *whole = strncmp(field->key, STEADY "_", sizeof STEADY) == 0
                                        ? fields_find(fields, field->key + sizeof STEADY)
                                        : NULL;
        if (whole)
            *number_at(field, record) = *number_at(whole, record);
        else if (field->kind == FIELD_RECORD && strcmp(field->key, STEADY) == 0)
            fields_each_number(field->fields, record + field->offset, clear, NULL);
        else if (field->kind == FIELD_RECORD)
            tidy_record(field->fields, record + field->offset);
        else if (field->kind == FIELD_LIST)
            tidy_list(field, record);
    }
}
/* NOLINTEND(misc-no-recursion) */

static void keep_gaps_from(struct report *stretch, const struct report *whole, uint64_t start_ns)
{
    stretch->gap_count = 0;
    for (size_t i = 0; i < whole->gap_count; i++) {
        struct report_gap gap = whole->gaps[i];
        gap.length_ns = excess_u64(gap.length_ns, excess_u64(start_ns, gap.start_ns));
        gap.start_ns = excess_u64(gap.start_ns, start_ns);
        if (gap.length_ns > 0 && (gap.start_ns > 0 || gap.length_ns > GAP_SLACK_NS))
            stretch->gap_count = top_k_insert(stretch->gaps, stretch->gap_count, REPORT_GAPS, &gap,
                                              sizeof gap, offsetof(struct report_gap, length_ns));
    }
}

/* The stretch's bins end where the whole's do, and are as wide. It may start inside the first,
 * which gets the idle time that the others leave. */
static void keep_bins(struct report *stretch, const struct report *whole)
{
    size_t used = report_bins_used(whole);
    uint64_t bin_ns = whole->timeline.bin_ns;
    uint64_t start_ns = whole->window_ns - stretch->window_ns;
    memset(&stretch->timeline, 0, sizeof stretch->timeline);
    if (used == 0 || start_ns / bin_ns >= used)
        return;
    stretch->timeline.bin_ns = bin_ns;
    size_t first = start_ns / bin_ns;
    for (int cause = 0; cause < CAUSE_COUNT; cause++) {
        uint64_t *bins = stretch->timeline.idle_ns[cause];
        uint64_t left_ns = stretch->idle_by_cause[cause];
        for (size_t i = used - 1; i > first; i--) {
            /* Bin i of the whole lies across two of the stretch's. */
            uint64_t idle_ns = min_u64(whole->timeline.idle_ns[cause][i], left_ns);
            uint64_t length_ns = min_u64(whole->window_ns - i * bin_ns, bin_ns);
            uint64_t early_ns = min_u64(start_ns % bin_ns, length_ns);
            uint64_t part_ns =
                min_u64(whole_number((double)idle_ns * share_of(early_ns, length_ns)), idle_ns);
            bins[i - first - 1] += part_ns;
            bins[i - first] += idle_ns - part_ns;
            left_ns -= idle_ns;
        }
        bins[0] += left_ns;
    }
}

static uint64_t take(uint64_t *from, uint64_t most)
{
    uint64_t taken = min_u64(*from, most);
    *from -= taken;
    return taken;
}

static void take_from_functions(struct report *stretch, const char *where, uint64_t pause_ns)
{
    for (size_t round = 0; round < stretch->host_function_count; round++) {
        struct report_host_function *top = NULL;
        for (size_t i = 0; i < stretch->host_function_count; i++) {
            struct report_host_function *each = &stretch->host_functions[i];
            if (strcmp(each->where, where) == 0 && (!top || each->idle_ns > top->idle_ns))
                top = each;
        }
        pause_ns -= top ? take(&top->idle_ns, pause_ns) : 0;
    }
}

/* Which line a pause was spent at is not recorded. Likeliest is one that has more time than is left
 * to its whole cause, then the one that the earlier snapshot saw. After those come the cheapest,
 * so that the line which matters in the stretch keeps its time. */
static uint64_t pause_likelihood(const struct report *stretch, const struct report_site *site,
                                 const char *where)
{
    if (site->idle_ns > stretch->idle_by_cause[site->cause])
        return FIELDS_LARGEST + site->idle_ns;
    return FIELDS_LARGEST - (strcmp(site->where, where) == 0 ? 0 : site->idle_ns);
}

/* Once the pause is out of a cause's time, its lines have more than it has. */
static void take_from_sites(struct report *stretch, enum cause cause, const char *where)
{
    struct report_site *end = stretch->sites + stretch->site_count;
    uint64_t at_sites_ns = 0;
    for (const struct report_site *site = stretch->sites; site < end; site++)
        at_sites_ns += site->cause == cause ? site->idle_ns : 0;
    for (uint64_t pause_ns = excess_u64(at_sites_ns, stretch->idle_by_cause[cause]);
         pause_ns > 0;) {
        struct report_site *likeliest = NULL;
        for (struct report_site *site = stretch->sites; site < end; site++)
            if (site->cause == cause && site->idle_ns > 0 &&
                (!likeliest || pause_likelihood(stretch, site, where) >
                                   pause_likelihood(stretch, likeliest, where)))
                likeliest = site;
        if (!likeliest)
            return;
        uint64_t taken_ns = take(&likeliest->idle_ns, pause_ns);
        take(&likeliest->time_ns, taken_ns);
        take_from_functions(stretch, likeliest->where, taken_ns);
        pause_ns -= taken_ns;
    }
}

/* Takes the idle time before the first work out of the stretch. The gap is known whole if it is
 * among the longest; otherwise only as far as `earlier` had seen it. */
static void skip_pause(struct report *stretch, const struct report *earlier)
{
    uint64_t pause_ns = earlier->now.quiet_ns;
    enum cause first = CAUSE_HOST_WAITING;
    if (strcmp(earlier->now.state, report_cause_keys[CAUSE_HOST_RUNNING]) == 0)
        first = CAUSE_HOST_RUNNING;
    for (size_t i = 0; i < stretch->gap_count; i++) {
        const struct report_gap *gap = &stretch->gaps[i];
        if (gap->start_ns <= earlier->window_ns + GAP_SLACK_NS &&
            gap->start_ns + gap->length_ns > earlier->window_ns) {
            pause_ns = gap->start_ns + gap->length_ns - earlier->window_ns;
            first = gap->cause == CAUSE_HOST_RUNNING ? gap->cause : CAUSE_HOST_WAITING;
        }
    }
    enum cause causes[] = {first, CAUSE_HOST_WAITING + CAUSE_HOST_RUNNING - first};
    for (size_t i = 0; i < 2; i++) {
        uint64_t taken_ns = take(&stretch->idle_by_cause[causes[i]], pause_ns);
        pause_ns -= taken_ns;
        take(&stretch->window_ns, taken_ns);
        if (taken_ns > 0)
            take_from_sites(stretch, causes[i], earlier->now.where);
        for (size_t j = 0; j < stretch->device_count; j++) {
            struct report_device *device = &stretch->devices[j];
            take(&device->idle_by_cause[causes[i]], taken_ns);
            take(&device->window_ns, take(&device->idle_ns, taken_ns));
        }
    }
}

static void subtract(struct report *later, const struct report *earlier, bool skips_pause)
{
    struct report *whole = memcpy(cli_allocate(1, sizeof *later), later, sizeof *later);
    subtract_record(report_fields, (char *)later, (const char *)earlier);
    if (skips_pause && later->process_count == 1)
        skip_pause(later, earlier);
    tidy_record(report_fields, (char *)later);
    later->startup_ns = 0;
    keep_gaps_from(later, whole, (whole->window_ns - later->window_ns) / later->process_count);
    keep_bins(later, whole);
    free(whole);
}

void stretch_subtract(struct report *later, const struct report *earlier)
{
    subtract(later, earlier, false);
}

void stretch_subtract_from_next_work(struct report *later, const struct report *earlier)
{
    subtract(later, earlier, true);
}
