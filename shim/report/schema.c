#include "report/schema.h"

#include "report/period.h"

#define KEY_ROW(name, key, text) [name] = (key),
#define TEXT_ROW(name, key, text) [name] = (text),
const char *const report_cause_keys[] = {IDLE_CAUSES(KEY_ROW)[CAUSE_SYNC] = "sync"};
const char *const report_cause_texts[] = {IDLE_CAUSES(TEXT_ROW)[CAUSE_SYNC] = "synchronisation"};
const char *const report_pass_texts[] = {PASS_REASONS(TEXT_ROW)};
const char *const report_task_texts[] = {HOST_TASKS(TEXT_ROW)};
const char *const report_mode_keys[] = {
    [MODE_OFF] = "off", [MODE_OBSERVE] = "observe", [MODE_ON] = "on", [MODE_EAGER] = "eager"};

static uint64_t total_count(const void *direction)
{
    return report_all_copies(direction).count;
}

static uint64_t total_bytes(const void *direction)
{
    return report_all_copies(direction).bytes;
}

static uint64_t total_queue_wait(const void *direction)
{
    return report_all_copies(direction).queue_wait_ns;
}

static uint64_t total_transfer(const void *direction)
{
    return report_all_copies(direction).transfer_ns;
}

static uint64_t staged_count(const void *direction)
{
    return ((const struct report_direction *)direction)->classes[COPY_STAGED].count;
}

static uint64_t staged_bytes(const void *direction)
{
    return ((const struct report_direction *)direction)->classes[COPY_STAGED].bytes;
}

static uint64_t total_idle(const void *report)
{
    return report_idle_ns(report);
}

/* The kinds of model.h that are written and read as another is. */
#define FIELD_GAUGE FIELD_COUNT, .nature = NATURE_GAUGE
#define FIELD_NS_GAUGE FIELD_NS, .nature = NATURE_GAUGE
#define FIELD_NS_LEVEL FIELD_NS, .nature = NATURE_LEVEL

static uint64_t period_idle(const void *period)
{
    return period_idle_ns(period);
}

/* These rows describe members of whichever struct RECORD names where they are used. */
#define ROW(type, member, name)                                                                    \
    {.key = (name), .kind = FIELD_##type, .offset = offsetof(RECORD, member)},
#define KEY(type, member) ROW(type, member, #member) /* of an identity or a cost */
#define NESTED(member, name, table)                                                                \
    {.key = (name), .kind = FIELD_RECORD, .offset = offsetof(RECORD, member), .fields = (table)},
#define LIST(member, length, name, type, most, table, identity_table, cost_table)                  \
    {.key = (name),                                                                                \
     .kind = FIELD_LIST,                                                                           \
     .offset = offsetof(RECORD, member),                                                           \
     .fields = (table),                                                                            \
     .item_size = sizeof(type),                                                                    \
     .capacity = (most),                                                                           \
     .length_offset = offsetof(RECORD, length),                                                    \
     .identity = (identity_table),                                                                 \
     .cost = (cost_table)},
#define DERIVED(type, function, name) {.key = (name), .kind = FIELD_##type, .derive = (function)},
/* An object whose members belong to the enclosing struct. */
#define GROUP(name, table) {.key = (name), .kind = FIELD_RECORD, .fields = (table)},
#define TABLE(name, ...) static const struct field name[] = {__VA_ARGS__{0}}

/* clang-format off */
#define RECORD struct report_tally
TABLE(tally_fields, REPORT_TALLY_FIELDS(ROW));
#undef RECORD
#define RECORD struct report_copies
TABLE(copies_fields, REPORT_COPIES_FIELDS(ROW));
#undef RECORD
#define RECORD struct report_memory
TABLE(memory_fields, REPORT_MEMORY_FIELDS(ROW));
#undef RECORD
#define RECORD struct report_allocations
TABLE(allocations_fields, REPORT_ALLOCATIONS_FIELDS(ROW));
#undef RECORD
#define RECORD struct report_sync
TABLE(sync_fields, REPORT_SYNC_FIELDS(ROW));
#undef RECORD
#define CAUSE_ROW(name, key, text) ROW(NS, idle_by_cause[name], key)
#define RECORD struct report_device
TABLE(device_cause_fields, IDLE_CAUSES(CAUSE_ROW));
TABLE(device_fields,
      REPORT_DEVICE_FIELDS(ROW)
      GROUP("idle_by_cause", device_cause_fields));
TABLE(device_identity, KEY(LEVEL, ordinal) KEY(NAME, name));
#undef RECORD
#define RECORD struct report_gap
TABLE(gap_fields, REPORT_GAP_FIELDS(ROW));
TABLE(gap_identity, KEY(CAUSE, cause));
#undef RECORD
#define RECORD struct report_site
TABLE(site_fields, REPORT_SITE_FIELDS(ROW));
TABLE(site_identity, KEY(WHERE, where) KEY(CAUSE, cause));
TABLE(site_cost, KEY(NS, idle_ns));
#undef RECORD
#define RECORD struct report_host_function
TABLE(host_function_fields, REPORT_HOST_FUNCTION_FIELDS(ROW));
TABLE(host_function_identity, KEY(NAME, name) KEY(WHERE, where));
TABLE(host_function_cost, KEY(NS, idle_ns));
#undef RECORD
#define RECORD struct report_task
TABLE(task_fields, REPORT_HOST_TIME_FIELDS(ROW));
#undef RECORD
#define RECORD struct report_model_load
TABLE(model_load_fields, REPORT_MODEL_LOAD_FIELDS(ROW));
#undef RECORD
#define RECORD struct report_now
TABLE(now_fields, REPORT_NOW_FIELDS(ROW));
#undef RECORD
#define RECORD struct report_function
TABLE(function_fields, REPORT_FUNCTION_FIELDS(ROW));
TABLE(function_identity, KEY(NAME, name));
TABLE(function_cost, KEY(COUNT, samples));
#undef RECORD
#define RECORD struct report_loader_totals
TABLE(loader_totals_fields, REPORT_LOADER_TOTALS(ROW));
#undef RECORD
#define RECORD struct report_loader
const struct field report_loader_fields[] = {
    REPORT_LOADER_FIELDS(ROW)
    NESTED(steady, "steady", loader_totals_fields)
    LIST(functions, function_count, "functions", struct report_function, REPORT_FUNCTIONS,
         function_fields, function_identity, function_cost)
    {0},
};
TABLE(loader_identity,
      KEY(WHERE, where) KEY(NAME, dataset) KEY(LEVEL, batch_size) KEY(LEVEL, workers));
#undef RECORD
#define RECORD struct report_options
TABLE(options_fields,
      REPORT_OPTIONS_FIELDS(ROW)
      ROW(FLAG, batch_alias, "batch_alias"));
#undef RECORD

#define RECORD struct report_timeline
#define BINS_ROW(name, key, text) ROW(BINS, idle_ns[name], key)
TABLE(bins_fields, IDLE_CAUSES(BINS_ROW));
TABLE(timeline_fields,
      ROW(NS_GAUGE, bin_ns, "bin_s")
      GROUP("idle_s", bins_fields));
#undef RECORD

/* NOLINTBEGIN(bugprone-macro-parentheses): offsetof takes a member's name */
#define CLASS_ROWS(classes)                                                                        \
    NESTED(classes[COPY_STAGED], "staged", copies_fields)                                          \
    NESTED(classes[COPY_PAGEABLE], "pageable", copies_fields)                                      \
    NESTED(classes[COPY_PINNED], "pinned", copies_fields)                                          \
    NESTED(classes[COPY_SMALL], "small", copies_fields)
/* NOLINTEND(bugprone-macro-parentheses) */

#define RECORD struct report_period
TABLE(period_cause_fields, IDLE_CAUSES(CAUSE_ROW));
TABLE(period_upload_fields, CLASS_ROWS(copies[DIRECTION_UPLOAD]));
TABLE(period_download_fields, CLASS_ROWS(copies[DIRECTION_DOWNLOAD]));
TABLE(period_fields,
      REPORT_PERIOD_FIELDS(ROW)
      DERIVED(NS, period_idle, "idle_s")
      GROUP("idle_by_cause", period_cause_fields)
      GROUP("uploads", period_upload_fields)
      GROUP("downloads", period_download_fields)
      NESTED(sync, "sync", sync_fields));
#undef RECORD

#define RECORD struct report_direction
#define PASSED_ROW(name, key, text) NESTED(passed[name], key, tally_fields)
TABLE(passed_fields, PASS_REASONS(PASSED_ROW));
TABLE(class_fields, CLASS_ROWS(classes));
TABLE(direction_fields,
      DERIVED(COUNT, total_count, "count")
      DERIVED(COUNT, total_bytes, "bytes")
      DERIVED(COUNT, staged_count, "staged_count")
      DERIVED(COUNT, staged_bytes, "staged_bytes")
      DERIVED(NS, total_queue_wait, "queue_wait_s")
      DERIVED(NS, total_transfer, "transfer_s")
      REPORT_DIRECTION_FIELDS(ROW)
      GROUP("by_class", class_fields)
      GROUP("passed", passed_fields));
#undef RECORD

#define RECORD struct report
#define ENGINE_ROW(name, key) NESTED(engine[name], key, tally_fields)
#define ALLOC_ROW(name, key) NESTED(allocations[name], key, allocations_fields)
#define OWN_ROW(name, key) NESTED(own_memory[name], key, memory_fields)
#define TASK_ROW(name, key, text) NESTED(tasks[name], key, task_fields)
TABLE(tasks_fields, HOST_TASKS(TASK_ROW));
TABLE(cause_fields, IDLE_CAUSES(CAUSE_ROW));
TABLE(engine_fields, ENGINE_EVENTS(ENGINE_ROW));
TABLE(alloc_kind_fields, ALLOC_KINDS(ALLOC_ROW));
TABLE(own_memory_fields, OWN_MEMORY_KINDS(OWN_ROW));
const struct field report_fields[] = {
    REPORT_FIELDS(ROW)
    DERIVED(NS, total_idle, "idle_s")
    GROUP("idle_by_cause", cause_fields)
    NESTED(steady, "steady", period_fields)
    LIST(devices, device_count, "devices", struct report_device, REPORT_DEVICES, device_fields,
         device_identity, NULL)
    LIST(gaps, gap_count, "gaps", struct report_gap, REPORT_GAPS, gap_fields, gap_identity, NULL)
    LIST(sites, site_count, "sites", struct report_site, REPORT_SITES, site_fields, site_identity,
         site_cost)
    LIST(host_functions, host_function_count, "host_functions", struct report_host_function,
         REPORT_HOST_FUNCTIONS, host_function_fields, host_function_identity, host_function_cost)
    GROUP("tasks", tasks_fields)
    NESTED(now, "now", now_fields)
    NESTED(model_load, "model_load", model_load_fields)
    LIST(loaders, loader_count, "loaders", struct report_loader, REPORT_LOADERS,
         report_loader_fields, loader_identity, NULL)
    NESTED(directions[DIRECTION_UPLOAD], "uploads", direction_fields)
    NESTED(directions[DIRECTION_DOWNLOAD], "downloads", direction_fields)
    GROUP("engine", engine_fields)
    NESTED(sync, "sync", sync_fields)
    GROUP("allocations", alloc_kind_fields)
    GROUP("own_memory", own_memory_fields)
    NESTED(options, "options", options_fields)
    NESTED(timeline, "timeline", timeline_fields)
    {0},
};
/* clang-format on */
