/* The fixed-point weights of one pass of a resize, as Pillow computes them. Any thread, no lock. */
#ifndef FEEDSHIM_FETCH_WEIGHTS_H
#define FEEDSHIM_FETCH_WEIGHTS_H

#include <stdbool.h>
#include <stdint.h>

#define WEIGHT_BITS 22
#define WEIGHT_LOW_BITS 11
#define WEIGHTS_GROUP 4

/* Pillow's numbers. */
enum filter {
    FILTER_BILINEAR = 2,
    FILTER_BICUBIC = 3,
};

/* What happens along the rows or the columns of an image, in this order. */
struct axis {
    int32_t start, length;           /* a crop of the source */
    int32_t scaled;                  /* the length to which that is resized */
    int32_t kept_start, kept_length; /* a crop of the result */
    int32_t is_flipped;
};

/* Two neighbouring weights, each cut in two for 16-bit multiplications. */
struct weight_pair {
    int16_t low[2], high[2];
};

/* Output i is the sum of the `taps` inputs from first[i] on, times values[i * taps] and on. The
 * last output is repeated to fill a group. */
struct weights {
    int outputs;
    int taps; /* even */
    int32_t *first;
    int32_t *values;
    struct weight_pair *pairs; /* the same as `values` */
};

/* False if memory is short, the axis is shorter than the filter, or a weight is so near a rounding
 * boundary that another compiler's arithmetic might cross it. Call weights_free in any case. */
bool weights_make(struct weights *weights, const struct axis *axis, enum filter filter);
void weights_free(struct weights *weights);

#endif
