#include "fetch/kernels.h"

#include <string.h>

#define HALF (1 << (WEIGHT_BITS - 1))
#define STRIP 64 /* bytes: the compiler vectorises a loop whose length it knows */

static inline uint8_t clamp_byte(int32_t value)
{
    return (uint8_t)(value < 0 ? 0 : value > 255 ? 255 : value);
}

static void resize_gray(uint8_t *to, const uint8_t *from, const struct weights *weights)
{
    const int32_t *values = weights->values, *first = weights->first;
    for (int x = 0, outputs = weights->outputs, taps = weights->taps; x < outputs; x++) {
        const uint8_t *pixel = from + first[x];
        int32_t sum = HALF;
        for (const int32_t *end = values + taps; values < end; values += 2, pixel += 2)
            sum += pixel[0] * values[0] + pixel[1] * values[1];
        to[x] = clamp_byte(sum >> WEIGHT_BITS);
    }
}

static void resize_color(uint8_t *to, const uint8_t *from, const struct weights *weights)
{
    const int32_t *values = weights->values, *first = weights->first;
    for (int x = 0, outputs = weights->outputs, taps = weights->taps; x < outputs; x++, to += 4) {
        const uint8_t *pixel = from + first[x] * 4;
        int32_t red = HALF, green = HALF, blue = HALF;
        for (const int32_t *end = values + taps; values < end; values += 2, pixel += 8) {
            red += pixel[0] * values[0] + pixel[4] * values[1];
            green += pixel[1] * values[0] + pixel[5] * values[1];
            blue += pixel[2] * values[0] + pixel[6] * values[1];
        }
        to[0] = clamp_byte(red >> WEIGHT_BITS);
        to[1] = clamp_byte(green >> WEIGHT_BITS);
        to[2] = clamp_byte(blue >> WEIGHT_BITS);
        to[3] = 0;
    }
}

static void resize_rows(uint8_t *const to[2], const uint8_t *const from[2], int pixel_size,
                        const struct weights *weights)
{
    for (int row = 0; row < 2; row++)
        (pixel_size == 1 ? resize_gray : resize_color)(to[row], from[row], weights);
}

static inline void mix_strip(uint8_t *restrict to, const uint8_t *const *from, size_t start,
                             size_t bytes, const int32_t *values, int taps)
{
    int32_t sums[STRIP];
    for (size_t i = 0; i < bytes; i++)
        sums[i] = HALF + from[0][start + i] * values[0] + from[1][start + i] * values[1];
    for (int tap = 2; tap < taps; tap++)
        for (size_t i = 0; i < bytes; i++)
            sums[i] += from[tap][start + i] * values[tap];
    for (size_t i = 0; i < bytes; i++)
        to[start + i] = clamp_byte(sums[i] >> WEIGHT_BITS);
}

static void mix_rows(uint8_t *to, const uint8_t *const *from, size_t bytes,
                     const struct weights *weights, int index)
{
    const int32_t *values = weights->values + (size_t)index * weights->taps;
    size_t start = 0;
    for (; start + STRIP <= bytes; start += STRIP)
        mix_strip(to, from, start, STRIP, values, weights->taps);
    mix_strip(to, from, start, bytes - start, values, weights->taps);
}

static void to_planes(float *to, size_t plane, const uint8_t *from, int width, int pixel_size,
                      const struct formula *formula)
{
    const struct formula own = *formula;
    for (int c = 0; c < (pixel_size == 1 ? 1 : 3); c++, to += plane) {
        int x = 0;
        for (const uint8_t *at = from + c; x + 4 <= width; x += 4, at += 4 * pixel_size) {
            floats4 bytes = {at[0], at[pixel_size], at[2 * pixel_size], at[3 * pixel_size]};
            floats4 values =
                FORMULA(bytes, own.scale, own.scale_rest, own.mean[c], own.deviation[c]);
            memcpy(to + x, &values, sizeof values);
        }
        for (; x < width; x++)
            to[x] = FORMULA((float)from[x * pixel_size + c], own.scale, own.scale_rest, own.mean[c],
                            own.deviation[c]);
    }
}

static inline void blend_strip(uint8_t *restrict to, const uint8_t *first, const uint8_t *second,
                               size_t bytes, float alpha, float bias)
{
    for (size_t i = 0; i < bytes; i++)
        to[i] =
            clamp_byte((int32_t)((float)first[i] + alpha * (float)(second[i] - first[i]) + bias));
}

static void blend(uint8_t *restrict to, const uint8_t *first, const uint8_t *second, size_t bytes,
                  float alpha, float bias)
{
    for (; bytes >= STRIP; bytes -= STRIP, to += STRIP, first += STRIP, second += STRIP)
        blend_strip(to, first, second, STRIP, alpha, bias);
    blend_strip(to, first, second, bytes, alpha, bias);
}

/* In both conversions, each float and each double is one in Pillow too: the bytes depend on it. */
static void rgb_to_hsv(uint8_t *to, const uint8_t *from, size_t bytes)
{
    for (const uint8_t *end = from + bytes; from < end; from += 4, to += 4) {
        int red = from[0], green = from[1], blue = from[2];
        int most = red > green ? red : green, least = red < green ? red : green;
        most = blue > most ? blue : most;
        least = blue < least ? blue : least;
        /* The hue is `sector` sixths of a turn, moved by how far the other channels fall short. */
        int sector = red == most ? 0 : green == most ? 2 : 4;
        int ahead = sector == 0 ? blue : sector == 2 ? red : green;
        int behind = sector == 0 ? green : sector == 2 ? blue : red;
        float range = (float)(most - least), divisor = most > least ? range : 1;
        float sixths = (float)((double)sector + (float)(most - ahead) / divisor -
                               (float)(most - behind) / divisor);
        double turns = sixths / 6.0 + 1;
        to[0] = (uint8_t)((float)(turns < 1 ? turns : turns - 1) * 255.0);
        to[1] = (uint8_t)(range / (float)(most ? most : 1) * 255.0);
        to[2] = (uint8_t)most;
        to[3] = from[3];
    }
}

static void hsv_to_rgb(uint8_t *to, const uint8_t *from, size_t bytes)
{
    for (const uint8_t *end = from + bytes; from < end; from += 4, to += 4) {
        int sector = from[0] * 6 / 255;
        float part = (float)(from[0] * 6 % 255) / 255, saturation = (float)from[1] / 255;
        /* The middle channel falls in odd sectors, and rises in even ones. */
        double loss = sector % 2 ? saturation * part : saturation * (1.0 - part);
        uint8_t most = from[2];
        uint8_t middle = (uint8_t)(most * (1 - loss) + 0.5);
        uint8_t least = (uint8_t)(most * (1.0 - saturation) + 0.5);
        to[(sector + 1) / 2 % 3] = most;
        to[(7 - sector) % 3] = middle;
        to[(sector / 2 + 2) % 3] = least;
        to[3] = from[3];
    }
}

const struct kernels kernels_portable = {resize_rows, mix_rows,   to_planes,
                                         blend,       rgb_to_hsv, hsv_to_rgb};

const struct kernels *kernels_best(void)
{
#if defined(__x86_64__)
    if (__builtin_cpu_supports("avx2"))
        return &kernels_avx2;
#endif
    return &kernels_portable;
}
