#include "fetch/weights.h"

#include <stdlib.h>

/* Builds of Pillow differ by some 1e-9 of a unit, by fusing or reordering operations. */
#define ROUNDING_MARGIN 1e-7

struct geometry {
    double scale;   /* inputs for each output */
    double stretch; /* of the filter, which widens when it shrinks an image */
    double reach;   /* how many inputs the filter covers to each side */
    int length;
};

struct span {
    double center;
    int first, count;
};

static inline struct span span_of(const struct geometry *geometry, int output)
{
    double center = (output + 0.5) * geometry->scale;
    int first = (int)(center - geometry->reach + 0.5), end = (int)(center + geometry->reach + 0.5);
    first = first < 0 ? 0 : first;
    return (struct span){center, first, (end > geometry->length ? geometry->length : end) - first};
}

static inline double filter_at(enum filter filter, double distance)
{
    double x = __builtin_fabs(distance);
    if (filter == FILTER_BILINEAR)
        return x < 1 ? 1 - x : 0;
    if (x < 1)
        return (1.5 * x - 2.5) * x * x + 1;
    return x < 2 ? (((x - 5) * x + 8) * x - 4) * -0.5 : 0;
}

static bool round_weights(int32_t *values, const struct geometry *geometry, struct span span,
                          enum filter filter, double *exact)
{
    double sum = 0, step = 1 / geometry->stretch;
    for (int tap = 0; tap < span.count; tap++)
        sum += exact[tap] = filter_at(filter, (span.first + tap - span.center + 0.5) * step);
    double unit = (1 << WEIGHT_BITS) / sum;
    bool is_sure = true;
    for (int tap = 0; tap < span.count; tap++) {
        double value = exact[tap] * unit;
        values[tap] = (int32_t)(value + __builtin_copysign(0.5, value));
        is_sure &= __builtin_fabs(value - values[tap]) < 0.5 - ROUNDING_MARGIN;
    }
    return is_sure;
}

bool weights_make(struct weights *weights, const struct axis *axis, enum filter filter)
{
    struct geometry geometry = {.scale = (double)axis->length / axis->scaled,
                                .length = axis->length};
    geometry.stretch = geometry.scale < 1 ? 1 : geometry.scale;
    geometry.reach = geometry.stretch * (filter == FILTER_BILINEAR ? 1 : 2);

    int outputs = axis->kept_length, taps = 2;
    for (int i = 0; i < outputs; i++) {
        int count = span_of(&geometry, axis->kept_start + i).count;
        taps = count > taps ? count + count % 2 : taps;
    }
    size_t padded = (size_t)outputs + WEIGHTS_GROUP - 1, count = padded * (size_t)taps;
    *weights = (struct weights){outputs, taps, calloc(padded, sizeof *weights->first),
                                calloc(count, sizeof *weights->values),
                                calloc(count / 2, sizeof *weights->pairs)};
    double *exact = calloc((size_t)taps, sizeof *exact);
    bool is_made =
        taps <= axis->length && weights->first && weights->values && weights->pairs && exact;

    for (int i = 0; is_made && i < (int)padded; i++) {
        int output = i < outputs ? i : outputs - 1;
        output = axis->kept_start + (axis->is_flipped ? outputs - 1 - output : output);
        struct span span = span_of(&geometry, output);
        /* Near the end, the unused taps go in front, so that none reads past the row. */
        weights->first[i] = span.first + taps > axis->length ? axis->length - taps : span.first;
        int32_t *values = weights->values + (size_t)i * taps + (span.first - weights->first[i]);
        is_made = round_weights(values, &geometry, span, filter, exact);
    }
    for (size_t i = 0; is_made && i < count; i++) {
        int32_t value = weights->values[i];
        weights->pairs[i / 2].low[i % 2] = (int16_t)(value & ((1 << WEIGHT_LOW_BITS) - 1));
        weights->pairs[i / 2].high[i % 2] = (int16_t)(value >> WEIGHT_LOW_BITS);
    }
    free(exact);
    return is_made;
}

void weights_free(struct weights *weights)
{
    free(weights->first);
    free(weights->values);
    free(weights->pairs);
}
