#include "fetch/render.h"

#include <stdlib.h>
#include <string.h>

/* The image goes through a few rows of scratch memory, which stay in the cache. */
struct pass {
    const struct render *job;
    const struct kernels *kernels;
    struct weights x, y; /* without taps if that pass is not needed */
    uint8_t *scratch;
    size_t stride;         /* of the scratch rows */
    const uint8_t **under; /* the input rows of one output row */
};

static const uint8_t *source_row(const struct render *job, int y)
{
    size_t row = (size_t)job->y.start + (size_t)y, size = (size_t)job->pixel_size;
    const uint8_t *start = job->rows ? job->rows[row] : job->pixels + row * job->x.length * size;
    return start + job->x.start * size;
}

static uint8_t *scratch_row(const struct pass *pass, int index)
{
    return pass->scratch + (size_t)index * pass->stride;
}

/* Pillow's resize clears the byte that pads an RGB pixel, and so does any horizontal pass here. */
static void put_pixels(const struct pass *pass, uint8_t *to, const uint8_t *row)
{
    size_t bytes = (size_t)pass->job->x.kept_length * pass->job->pixel_size;
    memcpy(to, row, bytes);
    if (pass->job->pixel_size == 4 && pass->y.taps && !pass->x.taps)
        for (size_t i = 3; i < bytes; i += 4)
            to[i] = 0;
}

static void put_interleaved(const struct render *job, float *to, const uint8_t *row)
{
    const struct formula own = job->formula;
    floats4 mean = {own.mean[0], own.mean[1], own.mean[2], 0};
    floats4 deviation = {own.deviation[0], own.deviation[1], own.deviation[2], 1};
    for (int x = 0, width = job->x.kept_length; x < width; x++, row += job->pixel_size, to += 3) {
        floats4 bytes = {row[0], row[1], row[2], 0};
        floats4 values = FORMULA(bytes, own.scale, own.scale_rest, mean, deviation);
        memcpy(to, &values, 3 * sizeof *to);
    }
}

static void put_row(const struct pass *pass, int y, const uint8_t *row)
{
    const struct render *job = pass->job;
    size_t width = (size_t)job->x.kept_length, height = (size_t)job->y.kept_length;
    size_t place = job->y.is_flipped ? height - 1 - (size_t)y : (size_t)y;
    if (job->to_rows)
        put_pixels(pass, job->to_rows[place], row);
    else if (job->is_interleaved)
        put_interleaved(job, job->to_values + place * width * 3, row);
    else
        pass->kernels->to_planes(job->to_values + place * width, width * height, row, (int)width,
                                 job->pixel_size, &job->formula);
}

/* Both passes, horizontal first. Its rows wait in a ring for the vertical pass. */
static void resize_x_then_y(const struct pass *pass)
{
    const struct render *job = pass->job;
    int taps = pass->y.taps, ring = taps + 2, next = 0;
    uint8_t *mixed = scratch_row(pass, ring);
    for (int y = 0; y < job->y.kept_length; y++) {
        int first = pass->y.first[y];
        for (next = next < first ? first : next; next < first + taps; next += 2) {
            const uint8_t *from[] = {source_row(job, next),
                                     source_row(job, next + (next + 1 < job->y.length))};
            uint8_t *to[] = {scratch_row(pass, next % ring), scratch_row(pass, (next + 1) % ring)};
            pass->kernels->resize_rows(to, from, job->pixel_size, &pass->x);
        }
        for (int tap = 0; tap < taps; tap++)
            pass->under[tap] = scratch_row(pass, (first + tap) % ring);
        pass->kernels->mix_rows(mixed, pass->under, (size_t)job->x.kept_length * job->pixel_size,
                                &pass->y, y);
        put_row(pass, y, mixed);
    }
}

static const uint8_t *after_y_pass(const struct pass *pass, int y)
{
    const struct render *job = pass->job;
    if (!pass->y.taps)
        return source_row(job, job->y.kept_start + y);
    uint8_t *mixed = scratch_row(pass, y % 2);
    for (int tap = 0; tap < pass->y.taps; tap++)
        pass->under[tap] = source_row(job, pass->y.first[y] + tap);
    pass->kernels->mix_rows(mixed, pass->under, (size_t)job->x.length * job->pixel_size, &pass->y,
                            y);
    return mixed;
}

/* Both passes, vertical first; or one; or none. */
static void resize_y_then_x(const struct pass *pass)
{
    const struct render *job = pass->job;
    uint8_t *resized[] = {scratch_row(pass, 2), scratch_row(pass, 3)};
    size_t skipped = (size_t)job->x.kept_start * job->pixel_size;
    for (int y = 0; y < job->y.kept_length; y += 2) {
        int count = y + 1 < job->y.kept_length ? 2 : 1;
        const uint8_t *rows[] = {after_y_pass(pass, y), after_y_pass(pass, y + count - 1)};
        if (pass->x.taps)
            pass->kernels->resize_rows(resized, rows, job->pixel_size, &pass->x);
        for (int i = 0; i < count; i++)
            put_row(pass, y + i, pass->x.taps ? resized[i] : rows[i] + skipped);
    }
}

static bool prepare(struct pass *pass)
{
    const struct render *job = pass->job;
    struct axis upright = job->y; /* put_row flips it */
    upright.is_flipped = false;
    /* A horizontal flip is a resize with its weights in reverse, to the same length if need be. */
    bool scales_x = job->x.length != job->x.scaled;
    if ((scales_x || job->x.is_flipped) &&
        !weights_make(&pass->x, &job->x, scales_x ? (enum filter)job->filter : FILTER_BILINEAR))
        return false;
    if (job->y.length != job->y.scaled &&
        !weights_make(&pass->y, &upright, (enum filter)job->filter))
        return false;
    int widest = job->x.length > job->x.kept_length ? job->x.length : job->x.kept_length;
    pass->stride = ((size_t)(widest + WEIGHTS_GROUP) * job->pixel_size + 63) / 64 * 64;
    pass->scratch = aligned_alloc(64, pass->stride * (size_t)(pass->y.taps + 4));
    pass->under = calloc((size_t)pass->y.taps + 1, sizeof *pass->under);
    return pass->scratch && pass->under;
}

bool render(const struct render *job)
{
    struct pass pass = {.job = job, .kernels = kernels_best()};
    bool is_ready = prepare(&pass);
    if (is_ready && pass.x.taps && pass.y.taps && !job->resizes_y_first)
        resize_x_then_y(&pass);
    else if (is_ready)
        resize_y_then_x(&pass);
    weights_free(&pass.x);
    weights_free(&pass.y);
    free(pass.scratch);
    free(pass.under);
    return is_ready;
}

void render_colors(enum recolor operation, uint8_t *const *to, const uint8_t *const *first,
                   const uint8_t *const *second, int height, int row_bytes, float alpha, float bias)
{
    const struct kernels *kernels = kernels_best();
    for (int y = 0; y < height; y++)
        if (operation == RECOLOR_BLEND)
            kernels->blend(to[y], first[y], second[y], (size_t)row_bytes, alpha, bias);
        else if (operation == RECOLOR_RGB_TO_HSV)
            kernels->rgb_to_hsv(to[y], first[y], (size_t)row_bytes);
        else
            kernels->hsv_to_rgb(to[y], first[y], (size_t)row_bytes);
}
