#include "fetch/kernels.h"

#if defined(__x86_64__)

#include <immintrin.h>
#include <string.h>

#define AVX2 __attribute__((target("avx2")))
#define INLINE AVX2 static inline __attribute__((always_inline))
#define VECTOR 32

INLINE __m256i load(const uint8_t *from)
{
    return _mm256_loadu_si256((const __m256i *)from);
}

INLINE void store(uint8_t *to, __m256i value)
{
    _mm256_storeu_si256((__m256i *)to, value);
}

/* --- Resizing. A weight has 23 bits, so its two halves are summed apart. --- */

struct sums {
    __m256i low, high;
};

INLINE struct sums sums_start(void)
{
    return (struct sums){_mm256_set1_epi32(1 << (WEIGHT_BITS - 1)), _mm256_setzero_si256()};
}

INLINE struct sums spread(const struct weight_pair *pair)
{
    int32_t low, high;
    memcpy(&low, pair->low, sizeof low);
    memcpy(&high, pair->high, sizeof high);
    return (struct sums){_mm256_set1_epi32(low), _mm256_set1_epi32(high)};
}

/* Each 32 bits of `inputs` hold one channel of two neighbours. */
INLINE void sums_add(struct sums *sums, __m256i inputs, struct sums weights)
{
    sums->low = _mm256_add_epi32(sums->low, _mm256_madd_epi16(inputs, weights.low));
    sums->high = _mm256_add_epi32(sums->high, _mm256_madd_epi16(inputs, weights.high));
}

INLINE __m256i sums_end(struct sums sums)
{
    __m256i whole = _mm256_add_epi32(sums.low, _mm256_slli_epi32(sums.high, WEIGHT_LOW_BITS));
    return _mm256_srai_epi32(whole, WEIGHT_BITS);
}

INLINE __m256i to_bytes(__m256i a, __m256i b, __m256i c, __m256i d)
{
    return _mm256_packus_epi16(_mm256_packs_epi32(a, b), _mm256_packs_epi32(c, d));
}

/* One output pixel of two rows, each in its half of the vector. */
INLINE __m256i resize_pixel(const uint8_t *upper, const uint8_t *lower, ptrdiff_t first,
                            const struct weight_pair *pairs, int taps)
{
    const __m256i front = _mm256_broadcastsi128_si256(
        _mm_setr_epi8(0, -1, 4, -1, 1, -1, 5, -1, 2, -1, 6, -1, -1, -1, -1, -1));
    const __m256i back = _mm256_or_si256(front, _mm256_set1_epi16(8));
    struct sums sums = sums_start();
    upper += first * 4, lower += first * 4;
#pragma GCC unroll 2
    for (; taps >= 4; taps -= 4, pairs += 2, upper += 16, lower += 16) {
        __m256i pixels = _mm256_set_m128i(_mm_loadu_si128((const __m128i *)lower),
                                          _mm_loadu_si128((const __m128i *)upper));
        sums_add(&sums, _mm256_shuffle_epi8(pixels, front), spread(pairs));
        sums_add(&sums, _mm256_shuffle_epi8(pixels, back), spread(pairs + 1));
    }
    if (taps) {
        __m256i pixels = _mm256_set_m128i(_mm_loadl_epi64((const __m128i *)lower),
                                          _mm_loadl_epi64((const __m128i *)upper));
        sums_add(&sums, _mm256_shuffle_epi8(pixels, front), spread(pairs));
    }
    return sums_end(sums);
}

INLINE void resize_with(uint8_t *const to[2], const uint8_t *const from[2],
                        const struct weights *weights, int taps)
{
    const uint8_t *upper = from[0], *lower = from[1];
    uint8_t *upper_to = to[0], *lower_to = to[1];
    const struct weight_pair *pairs = weights->pairs;
    const int32_t *first = weights->first, *end = first + weights->outputs;
    for (int step = taps / 2; first < end; first += 4, pairs += 4 * step) {
        __m256i pixels = to_bytes(resize_pixel(upper, lower, first[0], pairs, taps),
                                  resize_pixel(upper, lower, first[1], pairs + step, taps),
                                  resize_pixel(upper, lower, first[2], pairs + 2 * step, taps),
                                  resize_pixel(upper, lower, first[3], pairs + 3 * step, taps));
        _mm_storeu_si128((__m128i *)upper_to, _mm256_castsi256_si128(pixels));
        _mm_storeu_si128((__m128i *)lower_to, _mm256_extracti128_si256(pixels, 1));
        upper_to += 16, lower_to += 16;
    }
}

/* Here and in mix_rows, the usual numbers of taps get unrolled copies. */
AVX2 static void resize_rows(uint8_t *const to[2], const uint8_t *const from[2], int pixel_size,
                             const struct weights *weights)
{
    if (pixel_size != 4)
        kernels_portable.resize_rows(to, from, pixel_size, weights);
    else if (weights->taps == 2)
        resize_with(to, from, weights, 2);
    else if (weights->taps == 4)
        resize_with(to, from, weights, 4);
    else if (weights->taps == 6)
        resize_with(to, from, weights, 6);
    else if (weights->taps == 8)
        resize_with(to, from, weights, 8);
    else
        resize_with(to, from, weights, weights->taps);
}

INLINE void mix_with(uint8_t *restrict to, const uint8_t *const *restrict from, size_t bytes,
                     const struct weight_pair *restrict pairs, int taps)
{
    const __m256i zero = _mm256_setzero_si256();
    for (size_t next = 0; next < bytes; next += VECTOR) {
        size_t at = next + VECTOR > bytes ? bytes - VECTOR : next; /* the last overlaps */
        struct sums a = sums_start(), b = a, c = a, d = a;
#pragma GCC unroll 2
        for (int tap = 0; tap < taps; tap += 2) {
            __m256i upper = load(from[tap] + at), lower = load(from[tap + 1] + at);
            __m256i front = _mm256_unpacklo_epi8(upper, lower);
            __m256i back = _mm256_unpackhi_epi8(upper, lower);
            struct sums pair = spread(pairs + tap / 2);
            sums_add(&a, _mm256_unpacklo_epi8(front, zero), pair);
            sums_add(&b, _mm256_unpackhi_epi8(front, zero), pair);
            sums_add(&c, _mm256_unpacklo_epi8(back, zero), pair);
            sums_add(&d, _mm256_unpackhi_epi8(back, zero), pair);
        }
        store(to + at, to_bytes(sums_end(a), sums_end(b), sums_end(c), sums_end(d)));
    }
}

AVX2 static void mix_rows(uint8_t *to, const uint8_t *const *from, size_t bytes,
                          const struct weights *weights, int index)
{
    const struct weight_pair *pairs = weights->pairs + (size_t)index * weights->taps / 2;
    const int32_t *values = weights->values + (size_t)index * weights->taps;
    int taps = weights->taps;
    if (taps > 2 && values[taps - 1] == 0 && values[taps - 2] == 0)
        taps -= 2;
    if (bytes < VECTOR)
        kernels_portable.mix_rows(to, from, bytes, weights, index);
    else if (taps == 2)
        mix_with(to, from, bytes, pairs, 2);
    else if (taps == 4)
        mix_with(to, from, bytes, pairs, 4);
    else
        mix_with(to, from, bytes, pairs, taps);
}

/* --- Single pixels. The portable form does what is left at the end of a row. --- */

INLINE __m256i channel(__m256i pixels, int index)
{
    return _mm256_and_si256(_mm256_srli_epi32(pixels, 8 * index), _mm256_set1_epi32(255));
}

/* Eight pixels, as four bytes each. */
INLINE __m256i load_pixels(const uint8_t *from, int pixel_size)
{
    if (pixel_size == 4)
        return load(from);
    if (pixel_size == 1)
        return _mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)from));
    const __m256i order = _mm256_setr_epi8(0, 1, 2, -1, 3, 4, 5, -1, 6, 7, 8, -1, 9, 10, 11, -1, 4,
                                           5, 6, -1, 7, 8, 9, -1, 10, 11, 12, -1, 13, 14, 15, -1);
    return _mm256_shuffle_epi8(_mm256_set_m128i(_mm_loadu_si128((const __m128i *)(from + 8)),
                                                _mm_loadu_si128((const __m128i *)from)),
                               order);
}

AVX2 static void to_planes(float *to, size_t plane, const uint8_t *from, int width, int pixel_size,
                           const struct formula *formula)
{
    const struct formula own = *formula;
    int done = width / 8 * 8;
    for (int c = 0; c < (pixel_size == 1 ? 1 : 3); c++)
        for (int x = 0; x < done; x += 8) {
            __m256 bytes =
                _mm256_cvtepi32_ps(channel(load_pixels(from + x * pixel_size, pixel_size), c));
            _mm256_storeu_ps(to + c * plane + x, FORMULA(bytes, own.scale, own.scale_rest,
                                                         own.mean[c], own.deviation[c]));
        }
    if (done < width)
        kernels_portable.to_planes(to + done, plane, from + done * pixel_size, width - done,
                                   pixel_size, formula);
}

INLINE __m256i blend_channel(__m256i first, __m256i second, int index, __m256 alpha, __m256 bias)
{
    __m256 start = _mm256_cvtepi32_ps(channel(first, index));
    __m256 distance = _mm256_sub_ps(_mm256_cvtepi32_ps(channel(second, index)), start);
    __m256 value = _mm256_add_ps(start, _mm256_mul_ps(alpha, distance));
    return _mm256_cvttps_epi32(_mm256_add_ps(value, bias));
}

/* The inverse of `channel`; it clamps. */
INLINE __m256i to_pixels(__m256i a, __m256i b, __m256i c, __m256i d)
{
    const __m256i order = _mm256_broadcastsi128_si256(
        _mm_setr_epi8(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15));
    return _mm256_shuffle_epi8(to_bytes(a, b, c, d), order);
}

AVX2 static void blend(uint8_t *to, const uint8_t *first, const uint8_t *second, size_t bytes,
                       float alpha, float bias)
{
    __m256 alphas = _mm256_set1_ps(alpha), biases = _mm256_set1_ps(bias);
    size_t at = 0;
    for (; at + VECTOR <= bytes; at += VECTOR) {
        __m256i a = load(first + at), b = load(second + at);
        store(to + at, to_pixels(blend_channel(a, b, 0, alphas, biases),
                                 blend_channel(a, b, 1, alphas, biases),
                                 blend_channel(a, b, 2, alphas, biases),
                                 blend_channel(a, b, 3, alphas, biases)));
    }
    kernels_portable.blend(to + at, first + at, second + at, bytes - at, alpha, bias);
}

/* The two conversions follow the portable form step by step, on four pixels. */
INLINE __m128i channel4(__m128i pixels, int index)
{
    return _mm_and_si128(_mm_srli_epi32(pixels, 8 * index), _mm_set1_epi32(255));
}

INLINE __m128i pick(__m128i mask, __m128i if_set, __m128i otherwise)
{
    return _mm_blendv_epi8(otherwise, if_set, mask);
}

INLINE __m128 ratio(__m128i part, __m128i whole)
{
    return _mm_cvtepi32_ps(part) / _mm_cvtepi32_ps(_mm_max_epi32(whole, _mm_set1_epi32(1)));
}

INLINE void store4(uint8_t *to, __m128i a, __m128i b, __m128i c, __m128i pixels)
{
    __m128i last = _mm_slli_epi32(channel4(pixels, 3), 24);
    _mm_storeu_si128((__m128i *)to, a | _mm_slli_epi32(b, 8) | _mm_slli_epi32(c, 16) | last);
}

AVX2 static void rgb_to_hsv(uint8_t *to, const uint8_t *from, size_t bytes)
{
    for (; bytes >= 16; bytes -= 16, from += 16, to += 16) {
        __m128i pixels = _mm_loadu_si128((const __m128i *)from);
        __m128i red = channel4(pixels, 0), green = channel4(pixels, 1), blue = channel4(pixels, 2);
        __m128i most = _mm_max_epi32(_mm_max_epi32(red, green), blue);
        __m128i range = _mm_sub_epi32(most, _mm_min_epi32(_mm_min_epi32(red, green), blue));
        __m128i is_red = _mm_cmpeq_epi32(red, most), is_green = _mm_cmpeq_epi32(green, most);
        __m128i sector =
            _mm_andnot_si128(is_red, pick(is_green, _mm_set1_epi32(2), _mm_set1_epi32(4)));
        __m128i ahead = _mm_sub_epi32(most, pick(is_red, blue, pick(is_green, red, green)));
        __m128i behind = _mm_sub_epi32(most, pick(is_red, green, pick(is_green, blue, red)));
        __m128 sixths =
            _mm256_cvtpd_ps(_mm256_cvtepi32_pd(sector) + _mm256_cvtps_pd(ratio(ahead, range)) -
                            _mm256_cvtps_pd(ratio(behind, range)));
        __m256d turns = _mm256_cvtps_pd(sixths) / 6.0 + 1.0;
        __m128 hue = _mm256_cvtpd_ps(turns - _mm256_floor_pd(turns));
        store4(to, _mm256_cvttpd_epi32(_mm256_cvtps_pd(hue) * 255.0),
               _mm256_cvttpd_epi32(_mm256_cvtps_pd(ratio(range, most)) * 255.0), most, pixels);
    }
    kernels_portable.rgb_to_hsv(to, from, bytes);
}

/* Whether each sector is among the bits of `set`. */
INLINE __m128i is_among(__m128i sector, int set)
{
    return _mm_srai_epi32(_mm_slli_epi32(_mm_srlv_epi32(_mm_set1_epi32(set), sector), 31), 31);
}

AVX2 static void hsv_to_rgb(uint8_t *to, const uint8_t *from, size_t bytes)
{
    const __m128i full = _mm_set1_epi32(255);
    for (; bytes >= 16; bytes -= 16, from += 16, to += 16) {
        __m128i pixels = _mm_loadu_si128((const __m128i *)from), most = channel4(pixels, 2);
        __m128i sixths = _mm_mullo_epi16(channel4(pixels, 0), _mm_set1_epi32(6));
        __m128i sector = _mm_cvttps_epi32(ratio(sixths, full));
        __m128 part = ratio(_mm_sub_epi32(sixths, _mm_mullo_epi16(sector, full)), full);
        __m128 saturation = ratio(channel4(pixels, 1), full);
        __m256d wide = _mm256_cvtps_pd(saturation), value = _mm256_cvtepi32_pd(most);
        __m256d is_odd = _mm256_castsi256_pd(_mm256_cvtepi32_epi64(_mm_slli_epi32(sector, 31)));
        __m256d loss = _mm256_blendv_pd(wide * (1.0 - _mm256_cvtps_pd(part)),
                                        _mm256_cvtps_pd(saturation * part), is_odd);
        __m128i middle = _mm256_cvttpd_epi32(value * (1.0 - loss) + 0.5);
        __m128i least = _mm256_cvttpd_epi32(value * (1.0 - wide) + 0.5);
        store4(to, pick(is_among(sector, 0x61), most, pick(is_among(sector, 0x0c), least, middle)),
               pick(is_among(sector, 0x06), most, pick(is_among(sector, 0x30), least, middle)),
               pick(is_among(sector, 0x18), most, pick(is_among(sector, 0x43), least, middle)),
               pixels);
    }
    kernels_portable.hsv_to_rgb(to, from, bytes);
}

const struct kernels kernels_avx2 = {resize_rows, mix_rows,   to_planes,
                                     blend,       rgb_to_hsv, hsv_to_rgb};

#endif
