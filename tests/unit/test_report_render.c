/* The text and the JSON: their limits, and that names stay text. */
#include <jansson.h>
#include <stdio.h>
#include <string.h>

#include "report/format.h"
#include "report/json.h"
#include "report/screen.h"
#include "report/text.h"
#include "report_models.h"
#include "unit.h"

#define SHORT ((struct text_style){0})
#define FULL ((struct text_style){.full = true})
#define COLOURED ((struct text_style){.full = true, .colour = true})

static char text[REPORT_JSON_SIZE];

static void assert_has(const char *part)
{
    ck_assert_msg(strstr(text, part), "no \"%s\" in:\n%.3000s", part, text);
}

static json_t *parsed(const struct report *report)
{
    report_render_json(report, text, sizeof text);
    json_error_t error;
    json_t *root = json_loads(text, JSON_REJECT_DUPLICATES | JSON_DECODE_INT_AS_REAL, &error);
    ck_assert_msg(root, "line %d: %s", error.line, error.text);
    return root;
}

static void fill_text(char *field, size_t size, const char *unit)
{
    size_t length = strlen(unit);
    for (size_t i = 0; i + length < size; i += length)
        memcpy(field + i, unit, length + 1);
}

/* Every list full, every name as long as it can be, and every counter about `most`. */
static struct report *fullest(uint64_t most, const char *unit)
{
    struct report *report = model_run(MODE_ON, 0);
    const struct report_tally tally = {most, most};
    const struct report_copies copies = {most, most, most, most, most, most};
    report->complete = false;
    report->pid = report->rank = report->launches = report->samples = report->startup_ns = most;
    report->unmeasured_ns = most;
    report->window_ns = 6 * most;
    report->timeline.bin_ns = most / 32;
    report->sync = (struct report_sync){most, most, most};
    fill_text(report->host, sizeof report->host, unit);
    fill_text(report->program, sizeof report->program, unit);
    fill_text(report->script, sizeof report->script, unit);
    for (int cause = 0; cause < CAUSE_COUNT; cause++) {
        report->idle_by_cause[cause] = cause >= CAUSE_HOST_WAITING ? most + 1 : most;
        for (int bin = 0; bin < REPORT_BINS; bin++)
            report->timeline.idle_ns[cause][bin] = most;
    }
    for (int direction = 0; direction < DIRECTION_COUNT; direction++) {
        for (int i = 0; i < COPY_CLASS_COUNT; i++)
            report->directions[direction].classes[i] = copies;
        for (int i = 0; i < PASS_REASON_COUNT; i++)
            report->directions[direction].passed[i] = tally;
    }
    for (int i = 0; i < ENGINE_EVENT_COUNT; i++)
        report->engine[i] = tally;
    for (int i = 0; i < ALLOC_KIND_COUNT; i++)
        report->allocations[i] = (struct report_allocations){most, most, most, most, most};
    for (int i = 0; i < OWN_MEMORY_COUNT; i++)
        report->own_memory[i] = (struct report_memory){most, most};
    for (; report->device_count < REPORT_DEVICES; report->device_count++) {
        struct report_device *device = &report->devices[report->device_count];
        *device = (struct report_device){most, "", "", most, most, {most, most, most, most, most}};
        fill_text(device->name, sizeof device->name, unit);
        fill_text(device->uuid, sizeof device->uuid, unit);
    }
    for (; report->gap_count < REPORT_GAPS; report->gap_count++)
        report->gaps[report->gap_count] = (struct report_gap){most, most, CAUSE_HOST_WAITING};
    for (; report->site_count < REPORT_SITES; report->site_count++) {
        struct report_site *site = &report->sites[report->site_count];
        *site = (struct report_site){
            "", "", report->site_count % (CAUSE_SYNC + 1), most, most, most, most, most, most};
        fill_text(site->where, sizeof site->where, unit);
        fill_text(site->library, sizeof site->library, unit);
    }
    for (; report->loader_count < REPORT_LOADERS; report->loader_count++) {
        struct report_loader *loader = &report->loaders[report->loader_count];
#define SET_MOST(kind, member, key) loader->member = most;
        REPORT_LOADER_TOTALS(SET_MOST)
        loader->workers_used = loader->cpus = loader->function_samples = most;
        fill_text(loader->where, sizeof loader->where, unit);
        fill_text(loader->dataset, sizeof loader->dataset, unit);
        fill_text(loader->left_alone, sizeof loader->left_alone, unit);
        for (; loader->function_count < REPORT_FUNCTIONS; loader->function_count++) {
            loader->functions[loader->function_count].samples = most;
            fill_text(loader->functions[loader->function_count].name, REPORT_NAME_SIZE, unit);
        }
    }
    return report;
}

static const char *const name_units[] = {"w", "\x1b", "\xff", "\xe6\xbc\xa2", "a b", "\xc2\x9b"};

START_TEST(fullest_text_is_plain_and_fits_its_buffer)
{
    for (uint64_t most = 1234567891; most < UINT64_MAX / 10; most *= 7) {
        report_render_text(fullest(most, name_units[_i]), FULL, text, REPORT_TEXT_SIZE);
        assert_has("for the DataLoader");
        assert_has("left alone:");
        assert_has("\n  run "); /* the last line */
        unsigned lines = 0;
        unsigned column = 0;
        for (const char *at = text; *at;) {
            uint32_t character = utf8_next(&at);
            lines += character == '\n';
            column = character == '\n' ? 0 : column + (character == 0x6f22 ? 2 : 1);
            if (column > 100 || (character != '\n' && !utf8_is_plain(character)))
                ck_abort_msg("line %u, column %u: U+%04x", lines + 1, column, character);
        }
        ck_assert_uint_le(lines, 60);
    }
}
END_TEST

START_TEST(fullest_json_fits_its_buffer)
{
    json_t *root = parsed(fullest(UINT64_MAX / 10, name_units[_i]));
    ck_assert_uint_eq(json_array_size(json_object_get(root, "sites")), REPORT_SITES);
    json_decref(root);
}
END_TEST

START_TEST(json_keeps_any_name_as_text)
{
    struct report *report = model_run(MODE_ON, 1000);
    snprintf(report->script, sizeof report->script, "%s",
             "a\"\\\n\x1b \xc3\xa9 \xff \xed\xa0\x80 \xc0\xaf \xf0\x9f\x99\x82 \xe2\x82");
    json_t *root = parsed(report);
    ck_assert_str_eq(
        json_string_value(json_object_get(root, "script")),
        "a\"\\\n\x1b \u00e9 \ufffd \ufffd\ufffd\ufffd \ufffd\ufffd \U0001f642 \ufffd\ufffd");
    json_decref(root);
}
END_TEST

START_TEST(json_has_exact_seconds_and_totals)
{
    struct report *report = model_run(MODE_ON, 2000);
    report->idle_by_cause[CAUSE_UPLOAD] = 1000000001;
    report->idle_by_cause[CAUSE_HOST_RUNNING] = MS(50);
    model_copies(report, DIRECTION_UPLOAD, PASS_NONE, 3, 1000, 1);
    model_copies(report, DIRECTION_UPLOAD, PASS_SMALL, 4, 10, 1);
    json_decref(parsed(report));
    assert_has("\"rank\": null,");
    assert_has("\"window_s\": 2.0,");
    assert_has("\n\"idle_s\": 1.050000001,");
    assert_has("\"uploads\": {\"count\": 7, \"bytes\": 3040, \"staged_count\": 3, "
               "\"staged_bytes\": 3000,");
}
END_TEST

START_TEST(a_stall_shows_in_the_gaps_and_the_timeline)
{
    struct report *report = model_run(MODE_ON, 6000);
    report->timeline.bin_ns = MS(50);
    report->idle_by_cause[CAUSE_HOST_WAITING] = MS(100);
    report->timeline.idle_ns[CAUSE_HOST_WAITING][6] = MS(50);
    report->timeline.idle_ns[CAUSE_HOST_WAITING][7] = MS(50);
    report->gaps[report->gap_count++] = (struct report_gap){MS(300), MS(100), CAUSE_HOST_WAITING};
    report->startup_ns = MS(20000);
    report->sync = (struct report_sync){.count = 2, .blocked_ns = MS(1)};
    model_copies(report, DIRECTION_DOWNLOAD, PASS_SMALL, 2, 4, 0)->queue_wait_ns = MS(499);
    report_render_text(report, FULL, text, sizeof text);
    ck_assert_ptr_eq(strstr(text, "feedshim: GPU idle 2% of 6.00 s: GPU-bound\n"), text);
    assert_has("|___#____");
    assert_has("host waiting 100 ms at 300 ms");
    assert_has("start-up 20.0 s");
    assert_has("500 ms blocked in 4 calls");
    assert_has("nothing to fix");
}
END_TEST

START_TEST(the_short_text_has_no_counters_but_tells_of_loaders_and_stalls)
{
    struct report *report = model_run(MODE_ON, 6000);
    model_copies(report, DIRECTION_UPLOAD, PASS_SMALL, 4, 10, 1);
    report->loaders[report->loader_count++] =
        (struct report_loader){.workers_used = 6, .inspected = true};
    report->loaders[report->loader_count++] = (struct report_loader){.left_alone = "it is odd"};
    report->complete = false;
    report->now = (struct report_now){
        .quiet_ns = MS(90000), .state = "host_waiting", .where = "/work/train.py:7"};
    report_render_text(report, SHORT, text, sizeof text);
    assert_has("feedshim ran it with 6 workers; to keep that, set num_workers=6");
    assert_has("left alone: it is odd");
    assert_has("no work for 90.0 s: host waiting at train.py:7.");
    ck_assert_ptr_null(strstr(text, "queue wait"));
    report->complete = true;
    report_render_text(report, FULL, text, sizeof text);
    assert_has("queue wait");
    ck_assert_ptr_null(strstr(text, "no work"));
}
END_TEST

START_TEST(a_word_that_is_cut_has_a_mark)
{
    report_render_text(fullest(MS(5000), "w"), FULL, text, sizeof text);
    assert_has("www...\n");
}
END_TEST

START_TEST(colour_adds_only_escapes)
{
    static char coloured[REPORT_TEXT_SIZE];
    const struct report *report = fullest(MS(5000), "w");
    size_t length = report_render_text(report, FULL, text, sizeof text);
    ck_assert_uint_gt(report_render_text(report, COLOURED, coloured, sizeof coloured), length);
    for (char *escape; (escape = strchr(coloured, '\x1b'));) {
        const char *rest = strchr(escape, 'm') + 1;
        memmove(escape, rest, strlen(rest) + 1);
    }
    ck_assert_str_eq(coloured, text);
}
END_TEST

START_TEST(a_small_buffer_is_not_overrun)
{
    for (size_t size = 1; size < 300; size++) {
        text[size] = '!';
        ck_assert_uint_lt(report_render_text(model_run(MODE_ON, 900), COLOURED, text, size), size);
        ck_assert_uint_lt(report_render_json(model_run(MODE_ON, 900), text, size), size);
        ck_assert_uint_lt(strlen(text), size);
        ck_assert_int_eq(text[size], '!');
    }
}
END_TEST

START_TEST(quantities_round_into_the_next_unit)
{
    const struct {
        struct formatted words;
        const char *expected;
    } cases[] = {
        {format_time(999600000), "1.00 s"},
        {format_time(9996000), "10.0 ms"},
        {format_time(MS(7200000)), "2.00 h"},
        {format_bytes(1536 * MIB), "1.50 GiB"},
        {format_bytes(UINT64_MAX), "16.0 EiB"},
        {format_count(1002003), "1,002,003"},
        {format_percent(0.001), "<1%"},
        {format_factor(1.066), "1.07x"},
        {format_factor(1.94), "1.9x"},
        {format_factor(9.97), "10x"},
        {format_rate(7.6e9), "7.60 GB/s"},
        {format_site("/work/train.py:41", 40), "train.py:41"},
        {format_site("main+0xed (driver_loop)", 16), "main+0xed"},
        {format_tail("/home/user/project/train.py:41", 20), "project/train.py:41"},
        {format_tail("\xc3\xa9\xc3\xa9\xc3\xa9\xc3\xa9.py", 9), "...\xc3\xa9.py"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++)
        ck_assert_str_eq(cases[i].words.text, cases[i].expected);
}
END_TEST

int main(void)
{
    TCase *tests = tcase_create("render");
    tcase_add_loop_test(tests, fullest_text_is_plain_and_fits_its_buffer, 0, COUNT_OF(name_units));
    tcase_add_loop_test(tests, fullest_json_fits_its_buffer, 0, COUNT_OF(name_units));
    tcase_add_test(tests, json_keeps_any_name_as_text);
    tcase_add_test(tests, json_has_exact_seconds_and_totals);
    tcase_add_test(tests, a_stall_shows_in_the_gaps_and_the_timeline);
    tcase_add_test(tests, the_short_text_has_no_counters_but_tells_of_loaders_and_stalls);
    tcase_add_test(tests, a_word_that_is_cut_has_a_mark);
    tcase_add_test(tests, colour_adds_only_escapes);
    tcase_add_test(tests, a_small_buffer_is_not_overrun);
    tcase_add_test(tests, quantities_round_into_the_next_unit);
    return unit_run("report rendering", tests);
}
