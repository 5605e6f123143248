#include "report/json.h"

#include <inttypes.h>

#include "common/numbers.h"
#include "report/judge.h"
#include "report/schema.h"

static void put_seconds(struct strbuf *out, uint64_t ns)
{
    strbuf_fixed(out, ns, 9);
}

static void put_number(struct strbuf *out, struct report_scale scale, enum field_kind kind,
                       uint64_t value)
{
    if (kind == FIELD_NS)
        strbuf_fixed(out, value, 9 - scale.time_digits);
    else if (kind == FIELD_COUNT && value > 0)
        strbuf_print(out, "%" PRIu64 "%.*s", value, scale.count_digits, "000000000");
    else if (kind == FIELD_OPTIONAL && value == REPORT_UNSET)
        strbuf_put(out, "null");
    else
        strbuf_print(out, "%" PRIu64, value);
}

static void put_string_or_null(struct strbuf *out, const char *text)
{
    if (text)
        strbuf_json_string(out, text);
    else
        strbuf_put(out, "null");
}

static void put_members(struct strbuf *out, const struct report *report, const struct field *fields,
                        const char *record, const char *separator);

/* NOLINTBEGIN(misc-no-recursion): as deep as the tables are nested */
static void put_object(struct strbuf *out, const struct report *report, const struct field *fields,
                       const char *record)
{
    strbuf_put(out, "{");
    put_members(out, report, fields, record, ", ");
    strbuf_put(out, "}");
}

static void put_value(struct strbuf *out, const struct report *report, const struct field *field,
                      const char *record)
{
    const void *value = record + field->offset;
    switch (field->kind) {
    case FIELD_COUNT:
    case FIELD_NS:
    case FIELD_LEVEL:
    case FIELD_OPTIONAL:
        put_number(out, report->scale,
                   !field->derive && value == &report->process_count ? FIELD_LEVEL : field->kind,
                   field->derive ? field->derive(record) : *(const uint64_t *)value);
        break;
    case FIELD_FLAG:
        strbuf_put(out, *(const bool *)value ? "true" : "false");
        break;
    case FIELD_CAUSE:
        strbuf_json_string(out, report_cause_keys[*(const enum cause *)value]);
        break;
    case FIELD_MODE:
        strbuf_json_string(out, report_mode_keys[*(const enum mode *)value]);
        break;
    case FIELD_NAME:
    case FIELD_WHERE:
        strbuf_json_string(out, value);
        break;
    case FIELD_REASON:
        put_string_or_null(out, *(const char *)value ? value : NULL);
        break;
    case FIELD_BINS:
        strbuf_put(out, "[");
        for (size_t i = 0; i < report_bins_used(report); i++) {
            strbuf_put(out, i ? "," : "");
            put_number(out, report->scale, FIELD_NS, ((const uint64_t *)value)[i]);
        }
        strbuf_put(out, "]");
        break;
    case FIELD_RECORD:
        put_object(out, report, field->fields, value);
        break;
    case FIELD_LIST:
        strbuf_put(out, "[");
        for (size_t i = 0; i < *(const size_t *)(record + field->length_offset); i++) {
            strbuf_put(out, i ? ", " : "");
            put_object(out, report, field->fields, (const char *)value + i * field->item_size);
        }
        strbuf_put(out, "]");
        break;
    }
}

static void put_members(struct strbuf *out, const struct report *report, const struct field *fields,
                        const char *record, const char *separator)
{
    for (const struct field *field = fields; field->key; field++) {
        strbuf_print(out, "%s\"%s\": ", field == fields ? "" : separator, field->key);
        put_value(out, report, field, record);
    }
}
/* NOLINTEND(misc-no-recursion) */

static void put_speedup(struct strbuf *out, double speedup)
{
    strbuf_put(out, ", \"speedup\": ");
    if (speedup > 0)
        strbuf_fixed(out, whole_number(speedup * 1000), 3);
    else
        strbuf_put(out, "null");
}

static void put_diagnosis(struct strbuf *out, const struct diagnosis *diagnosis)
{
    strbuf_print(out, "{\"kind\": \"%s\", \"where\": ", limit_keys[diagnosis->limit]);
    put_string_or_null(out, diagnosis->where);
    strbuf_put(out, ", \"text\": ");
    strbuf_json_string(out, diagnosis->text);
    strbuf_put(out, "}");
}

static void put_effect(struct strbuf *out, const struct effect *effect)
{
    strbuf_print(out, "{\"kind\": \"%s\", \"estimated_idle_saved_s\": ", effect->key);
    put_seconds(out, effect->idle_saved_ns);
    strbuf_put(out, ", \"estimated_copy_time_saved_s\": ");
    put_seconds(out, effect->copy_saved_ns);
    put_speedup(out, effect->speedup);
    strbuf_put(out, ", \"text\": ");
    strbuf_json_string(out, effect->text);
    strbuf_put(out, ", \"caveat\": ");
    strbuf_json_string(out, effect->caveat);
    strbuf_put(out, "}");
}

static void put_advice(struct strbuf *out, const struct advice *advice)
{
    static const char *const bound_keys[] = {
        [BOUND_ABOUT] = "about", [BOUND_AT_LEAST] = "at_least", [BOUND_AT_MOST] = "at_most"};
    strbuf_print(out, "{\"action\": \"%s\", \"gain_s\": ", advice->key);
    put_seconds(out, advice->gain_ns);
    put_speedup(out, advice->speedup);
    strbuf_print(out, ", \"bound\": \"%s\"", bound_keys[advice->bound]);
    strbuf_put(out, ", \"where\": ");
    put_string_or_null(out, advice->where);
    strbuf_put(out, ", \"fact\": ");
    strbuf_json_string(out, advice->fact);
    strbuf_put(out, ", \"text\": ");
    strbuf_json_string(out, advice->text);
    strbuf_put(out, "}");
}

void report_json_members(struct strbuf *out, const struct report *report,
                         const struct judgement *judgement)
{
    strbuf_print(out, "\"schema\": %d,\n\"version\": \"%s\",\n\"verdict\": \"%s\",\n",
                 REPORT_SCHEMA, FEEDSHIM_VERSION, verdict_keys[judgement->verdict]);
    strbuf_put(out, "\"diagnosis\": ");
    put_diagnosis(out, &judgement->diagnosis);
    strbuf_put(out, ",\n\"effect\": ");
    put_effect(out, &judgement->effect);
    strbuf_put(out, ",\n\"next_steps\": [");
    for (size_t i = 0; i < judgement->advice_count; i++) {
        strbuf_put(out, i ? ", " : "");
        put_advice(out, &judgement->advice[i]);
    }
    strbuf_put(out, "],\n");
    put_members(out, report, report_fields, (const char *)report, ",\n");
}

size_t report_render_json(const struct report *report, char *buffer, size_t size)
{
    struct judgement judgement;
    judge_report(report, &judgement);
    struct strbuf out = strbuf_start(buffer, size);
    strbuf_put(&out, "{\n");
    report_json_members(&out, report, &judgement);
    strbuf_put(&out, "\n}\n");
    return out.length;
}
