/* The loops over one row of 8-bit pixels. Each has a portable form and an AVX2 form, which give the
 * same bytes; both match Pillow's arithmetic. Pure functions: any thread, no lock. */
#ifndef FEEDSHIM_FETCH_KERNELS_H
#define FEEDSHIM_FETCH_KERNELS_H

#include <stddef.h>
#include <stdint.h>

#include "fetch/weights.h"

/* How a byte of each channel becomes a float. Scaling in two parts gives what a division gives. */
struct formula {
    float scale, scale_rest;
    float mean[3], deviation[3];
};

typedef float floats4 __attribute__((vector_size(16)));

/* For floats and for vectors of them. */
#define FORMULA(x, scale, rest, mean, deviation)                                                   \
    (((x) * (scale) + (x) * (rest) - (mean)) / (deviation))

struct kernels {
    /* Resizes two rows of gray or padded RGB pixels, and clears the padding. It may write whole
     * groups of WEIGHTS_GROUP pixels. */
    void (*resize_rows)(uint8_t *const to[2], const uint8_t *const from[2], int pixel_size,
                        const struct weights *weights);
    /* Output row `index` of a vertical pass, from the `weights->taps` rows under it. */
    void (*mix_rows)(uint8_t *to, const uint8_t *const *from, size_t bytes,
                     const struct weights *weights, int index);
    /* Writes each channel's floats in a row, `plane` floats after those of the channel before. */
    void (*to_planes)(float *to, size_t plane, const uint8_t *from, int width, int pixel_size,
                      const struct formula *formula);
    /* first + alpha * (second - first) + bias, truncated. A bias of 0.5 rounds. */
    void (*blend)(uint8_t *to, const uint8_t *first, const uint8_t *second, size_t bytes,
                  float alpha, float bias);
    /* A pixel has four bytes, and keeps its last. */
    void (*rgb_to_hsv)(uint8_t *to, const uint8_t *from, size_t bytes);
    void (*hsv_to_rgb)(uint8_t *to, const uint8_t *from, size_t bytes);
};

extern const struct kernels kernels_portable;
#if defined(__x86_64__)
extern const struct kernels kernels_avx2;
#endif

/* The fastest that this processor runs. */
const struct kernels *kernels_best(void);

#endif
