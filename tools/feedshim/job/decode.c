#include "job/decode.h"

#include <math.h>
#include <string.h>

#include "cli/cli.h"
#include "common/clock.h"
#include "common/numbers.h"
#include "common/strbuf.h"
#include "common/text.h"
#include "job/fields.h"

#define DEEPEST_KEY 8

/* Where in the document the decoder is; after a failure, where that happened. */
struct decoder {
    const char *keys[DEEPEST_KEY];
    size_t depth;
    const char *expected;
    uint64_t process_count;
    struct report_scale scale;
    int *too_few_digits; /* the member of `scale` that a value has outgrown, or NULL */
};

static bool expect(struct decoder *decoder, bool holds, const char *expected)
{
    if (!holds)
        decoder->expected = expected;
    return holds;
}

/* False if `number` is too large at this many lost digits. A sum may lose as many as the count of
 * its processes has. */
static bool decode_scaled(struct decoder *decoder, double number, int *digits, uint64_t *value)
{
    uint64_t unit = fields_power_of_ten(*digits);
    *value = whole_number(number / (double)unit);
    if (*value > FIELDS_LARGEST && unit < decoder->process_count &&
        *digits < FIELDS_MOST_DIGITS_LOST)
        decoder->too_few_digits = digits;
    return *value <= FIELDS_LARGEST;
}

static bool decode_seconds(struct decoder *decoder, const json_t *json, uint64_t *ns)
{
    double seconds = json_number_value(json);
    bool fits = decode_scaled(decoder, seconds * NS_PER_S, &decoder->scale.time_digits, ns);
    return expect(decoder, json_is_number(json) && seconds >= 0 && fits,
                  "a number of seconds from 0 to 1e9 for each process");
}

static bool is_whole(struct decoder *decoder, const json_t *json)
{
    double number = json_number_value(json);
    return expect(decoder, json_is_number(json) && number >= 0 && floor(number) == number,
                  "a whole number, 0 or more");
}

static bool decode_level(struct decoder *decoder, const json_t *json, uint64_t *level)
{
    *level = whole_number(json_number_value(json));
    return is_whole(decoder, json) &&
           expect(decoder, json_number_value(json) <= 0x1p64, "a number that fits 64 bits");
}

static bool decode_count(struct decoder *decoder, const json_t *json, uint64_t *count)
{
    bool fits =
        decode_scaled(decoder, json_number_value(json), &decoder->scale.count_digits, count);
    return is_whole(decoder, json) && expect(decoder, fits, "at most 1e18 for each process");
}

static int find_key(const json_t *json, const char *const *keys, int count)
{
    for (int i = 0; json_is_string(json) && i < count; i++)
        if (strcmp(json_string_value(json), keys[i]) == 0)
            return i;
    return -1;
}

static bool decode_text(struct decoder *decoder, const json_t *json, char *text, size_t size)
{
    if (json_is_string(json))
        text_set(text, size, json_string_value(json));
    return expect(decoder, json_is_string(json) || json_is_null(json), "a string");
}

static bool decode_bins(struct decoder *decoder, const json_t *json, uint64_t *bins)
{
    if (!expect(decoder, json_is_array(json) && json_array_size(json) <= REPORT_BINS,
                "a list with one number for each bin"))
        return false;
    for (size_t i = 0; i < json_array_size(json); i++)
        if (!decode_seconds(decoder, json_array_get(json, i), &bins[i]))
            return false;
    return true;
}

static bool decode_record(struct decoder *decoder, const json_t *json, const struct field *fields,
                          char *record);

static bool decode_list(struct decoder *decoder, const json_t *json, const struct field *field,
                        char *record)
{
    size_t *length = (size_t *)(record + field->length_offset);
    for (; *length < json_array_size(json) && *length < field->capacity; ++*length)
        if (!decode_record(decoder, json_array_get(json, *length), field->fields,
                           record + field->offset + *length * field->item_size))
            return false;
    return expect(decoder, json_is_array(json), "a list");
}

static bool decode_value(struct decoder *decoder, const json_t *json, const struct field *field,
                         char *record)
{
    void *value = record + field->offset;
    int index;
    switch (field->kind) {
    case FIELD_OPTIONAL:
        *(uint64_t *)value = REPORT_UNSET;
        return json_is_null(json) || decode_level(decoder, json, value);
    case FIELD_LEVEL:
        return decode_level(decoder, json, value);
    case FIELD_COUNT:
        return decode_count(decoder, json, value);
    case FIELD_NS:
        return decode_seconds(decoder, json, value);
    case FIELD_FLAG:
        *(bool *)value = json_is_true(json);
        return expect(decoder, json_is_boolean(json), "true or false");
    case FIELD_CAUSE:
        index = find_key(json, report_cause_keys, CAUSE_SYNC + 1);
        *(enum cause *)value = index < 0 ? 0 : index;
        return expect(decoder, index >= 0, "the name of a cause");
    case FIELD_MODE:
        index = find_key(json, report_mode_keys, MODE_EAGER + 1);
        *(enum mode *)value = index < 0 ? 0 : index;
        return expect(decoder, index >= 0, "the name of a mode");
    case FIELD_NAME:
        return decode_text(decoder, json, value, REPORT_NAME_SIZE);
    case FIELD_WHERE:
        return decode_text(decoder, json, value, REPORT_WHERE_SIZE);
    case FIELD_REASON:
        return json_is_null(json) || decode_text(decoder, json, value, REPORT_WHERE_SIZE);
    case FIELD_BINS:
        return decode_bins(decoder, json, value);
    case FIELD_RECORD:
        return decode_record(decoder, json, field->fields, value);
    case FIELD_LIST:
        return decode_list(decoder, json, field, record);
    }
    return false;
}

static bool decode_record(struct decoder *decoder, const json_t *json, const struct field *fields,
                          char *record)
{
    for (const struct field *field = fields; field->key; field++) {
        const json_t *member = json_object_get(json, field->key);
        if (!member || field->derive)
            continue;
        decoder->keys[decoder->depth++] = field->key;
        if (!decode_value(decoder, member, field, record))
            return false;
        decoder->depth--;
    }
    return expect(decoder, json_is_object(json), "an object");
}

/* The first required key that is missing, or NULL. Reading one as zero would look like a
 * measurement. */
static const char *missing_key(const json_t *root)
{
    static const char *const required[] = {"pid",           "complete", "window_s", "samples",
                                           "idle_by_cause", "uploads",  "downloads"};
    for (size_t i = 0; i < sizeof required / sizeof *required; i++)
        if (!json_object_get(root, required[i]))
            return required[i];
    return NULL;
}

static void print_failure(const char *path, const struct decoder *decoder)
{
    char keys[DEEPEST_KEY * 32];
    struct strbuf out = strbuf_start(keys, sizeof keys);
    for (size_t i = 0; i < decoder->depth; i++)
        strbuf_print(&out, "%s%s", i ? "." : "", decoder->keys[i]);
    cli_message("%s: damaged report: \"%s\" must be %s", path, keys, decoder->expected);
}

bool decode_report(const char *path, const json_t *root, struct report *report)
{
    static const struct options defaults = {
        .mode = MODE_ON,
        .pool_size = OPTION_AUTO,
        .device_pool_size = OPTION_AUTO,
        .threads = OPTION_AUTO,
        .min_copy = OPTION_AUTO,
    };
    const char *missing = missing_key(root);
    if (missing) {
        cli_message("%s: not a feedshim report: it lacks \"%s\"", path, missing);
        return false;
    }
    const json_t *process_count = json_object_get(root, "process_count");
    struct decoder decoder = {
        .process_count = process_count ? whole_number(json_number_value(process_count)) : 1};
    report_init(report, &defaults);
    while (!decode_record(&decoder, root, report_fields, (char *)report)) {
        if (!decoder.too_few_digits) {
            print_failure(path, &decoder);
            return false;
        }
        ++*decoder.too_few_digits;
        decoder = (struct decoder){.process_count = decoder.process_count, .scale = decoder.scale};
        report_init(report, &defaults);
    }
    report->scale = decoder.scale;
    report->process_count = decoder.process_count;
    if (report->process_count == 0) {
        cli_message("%s: damaged report: \"process_count\" must be 1 or more", path);
        return false;
    }
    return true;
}
