/* Where the bytes of a linear, 2D or 3D copy lie. An offset counts them as if the rows had no
 * padding. Pure functions, for any thread. */
#ifndef FEEDSHIM_COPY_WORKERS_LAYOUT_H
#define FEEDSHIM_COPY_WORKERS_LAYOUT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/numbers.h"

struct layout {
    uint64_t base;
    size_t width; /* bytes in a row; a linear copy is one row */
    size_t pitch;
    size_t rows; /* in a slice */
    size_t slice_pitch;
};

static inline struct layout layout_linear(uint64_t base, size_t bytes)
{
    return (struct layout){base, bytes, bytes, 1, bytes};
}

static inline uint64_t layout_address(const struct layout *layout, size_t offset)
{
    size_t row = offset / layout->width;
    return layout->base + row / layout->rows * layout->slice_pitch +
           row % layout->rows * layout->pitch + offset % layout->width;
}

/* The bytes from `offset` to the end of its row. */
static inline size_t layout_run(const struct layout *layout, size_t offset)
{
    return layout->width - offset % layout->width;
}

/* From the first byte to the last, padding included. */
static inline size_t layout_extent(const struct layout *layout, size_t bytes)
{
    return layout_address(layout, bytes - 1) - layout->base + 1;
}

#endif
