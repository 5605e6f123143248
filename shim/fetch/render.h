/* Whole images: a crop, a resize, flips and the conversion to floats in one pass, and Pillow's
 * colour operations. The caller vouches for every address and size. Any thread, no lock. */
#ifndef FEEDSHIM_FETCH_RENDER_H
#define FEEDSHIM_FETCH_RENDER_H

#include <stdbool.h>
#include <stdint.h>

#include "fetch/kernels.h"

/* Python packs this: see fetch/native.py. */
struct render {
    const uint8_t *const *rows; /* of the source; NULL if they follow each other from `pixels` */
    const uint8_t *pixels;
    uint8_t *const *to_rows; /* the result is an image; or, if this is NULL, */
    float *to_values;        /* a tensor */
    struct formula formula;
    struct axis x, y;
    int32_t pixel_size; /* 1: gray; 4: padded RGB; 3: RGB, if nothing is resized or flipped */
    int32_t filter;
    int32_t resizes_y_first; /* each pass rounds to bytes, so the order shows */
    int32_t is_interleaved;  /* an RGB tensor's memory is height x width x 3 */
};

/* False, with nothing written, where weights_make fails. */
bool render(const struct render *job);

enum recolor {
    RECOLOR_BLEND,
    RECOLOR_RGB_TO_HSV,
    RECOLOR_HSV_TO_RGB,
};

/* Only a blend uses `second`, `alpha` and `bias`. */
void render_colors(enum recolor operation, uint8_t *const *to, const uint8_t *const *first,
                   const uint8_t *const *second, int height, int row_bytes, float alpha,
                   float bias);

#endif
