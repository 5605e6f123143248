#include "job/scale.h"

#include "common/numbers.h"
#include "job/fields.h"

struct largest {
    uint64_t time, count;
};

static void note_largest(const struct field *field, uint64_t *value, void *context)
{
    struct largest *largest = context;
    uint64_t *kept = field->kind == FIELD_COUNT ? &largest->count : &largest->time;
    *kept = max_u64(*kept, *value);
}

static int digits_to_lose(double sum)
{
    int digits = 0;
    while (sum > (double)FIELDS_LARGEST * (double)fields_power_of_ten(digits) &&
           digits < FIELDS_MOST_DIGITS_LOST)
        digits++;
    return digits;
}

struct report_scale scale_for_sum(struct report *const *reports, size_t count)
{
    if (count == 1)
        return reports[0]->scale;
    double times = 0;
    double counts = 0;
    for (size_t i = 0; i < count; i++) {
        struct largest largest = {0};
        struct report_scale scale = reports[i]->scale;
        fields_each_number(report_fields, reports[i], note_largest, &largest);
        times += (double)largest.time * (double)fields_power_of_ten(scale.time_digits);
        counts += (double)largest.count * (double)fields_power_of_ten(scale.count_digits);
    }
    return (struct report_scale){digits_to_lose(times), digits_to_lose(counts)};
}

struct conversion {
    struct report_scale from, to;
    uint64_t divisor;
};

static void convert(const struct field *field, uint64_t *value, void *context)
{
    const struct conversion *how = context;
    bool is_count = field->kind == FIELD_COUNT;
    unsigned __int128 wide = *value;
    wide *= fields_power_of_ten(is_count ? how->from.count_digits : how->from.time_digits);
    wide /= fields_power_of_ten(is_count ? how->to.count_digits : how->to.time_digits);
    if (field->nature != NATURE_LEVEL)
        wide /= how->divisor;
    uint64_t most = max_u64(*value, FIELDS_LARGEST); /* only a damaged file gives more */
    *value = wide < most ? (uint64_t)wide : most;
}

void scale_convert(struct report *report, struct report_scale scale, uint64_t divisor)
{
    uint64_t process_count = report->process_count;
    fields_each_number(report_fields, report, convert,
                       &(struct conversion){report->scale, scale, divisor});
    report->process_count = process_count;
    report->scale = scale;
}
