/* The kernels and `render` against plain arithmetic. tests/fetch compares them with Pillow. Every
 * row has an allocation of its own, so that AddressSanitizer sees a byte too many. */
#include <stdlib.h>
#include <string.h>

#include "fetch/render.h"
#include "unit.h"

#define CASES 300
#define MAX_SIDE 70

static unsigned seed = 1;

static int draw(int least, int most)
{
    return least + rand_r(&seed) % (most - least + 1);
}

static uint8_t *noise(size_t bytes)
{
    uint8_t *row = malloc(bytes);
    for (size_t i = 0; i < bytes; i++) /* with many extremes, which the bicubic filter overshoots */
        row[i] = (uint8_t)(draw(0, 2) ? draw(0, 255) : 255 * draw(0, 1));
    return row;
}

static uint8_t **noisy_rows(int height, size_t bytes)
{
    uint8_t **rows = calloc((size_t)height + 1, sizeof *rows);
    for (int y = 0; y < height; y++)
        rows[y] = noise(bytes);
    return rows;
}

static void free_rows(uint8_t **rows)
{
    for (uint8_t **row = rows; *row; row++)
        free(*row);
    free(rows);
}

static struct axis draw_axis(int side)
{
    struct axis axis = {.length = draw(side / 2, side), .is_flipped = draw(0, 1)};
    axis.start = draw(0, side - axis.length);
    axis.scaled = draw(0, 3) ? draw(axis.length / 5 + 1, MAX_SIDE) : axis.length;
    axis.kept_length = draw(1, axis.scaled);
    axis.kept_start = draw(0, axis.scaled - axis.kept_length);
    return axis;
}

static double kernel(enum filter filter, double x)
{
    x = x < 0 ? -x : x;
    if (filter == FILTER_BILINEAR)
        return x < 1 ? 1 - x : 0;
    if (x < 1)
        return 1.5 * x * x * x - 2.5 * x * x + 1;
    return x < 2 ? -0.5 * x * x * x + 2.5 * x * x - 4 * x + 2 : 0;
}

/* One line of one channel, in place: `values[i * step]`, from the axis's start to its end. */
static void along(const struct axis *axis, enum filter filter, uint8_t *values, size_t step)
{
    double scale = (double)axis->length / axis->scaled, stretch = scale < 1 ? 1 : scale;
    uint8_t line[MAX_SIDE];
    for (int i = 0; i < axis->kept_length; i++) {
        double weights[MAX_SIDE], total = 0, center = (axis->kept_start + i + 0.5) * scale;
        for (int j = 0; j < axis->length; j++)
            total += weights[j] = kernel(filter, (j + 0.5 - center) / stretch);
        int64_t sum = 1 << (WEIGHT_BITS - 1);
        for (int j = 0; j < axis->length; j++) {
            double weight = weights[j] / total * (1 << WEIGHT_BITS);
            sum += values[(axis->start + j) * step] * (int64_t)(weight + (weight < 0 ? -0.5 : 0.5));
        }
        sum >>= WEIGHT_BITS;
        line[axis->is_flipped ? axis->kept_length - 1 - i : i] = sum < 0     ? 0
                                                                 : sum > 255 ? 255
                                                                             : sum;
    }
    for (int i = 0; i < axis->kept_length; i++)
        values[i * step] = line[i];
}

static void expect_channel(const struct render *job, int side, int c, uint8_t plane[][MAX_SIDE])
{
    memset(plane, 0, sizeof *plane * MAX_SIDE);
    for (int y = 0; y < side; y++)
        for (int x = 0; x < side; x++)
            plane[y][x] = job->rows[y][x * job->pixel_size + c];
    for (int pass = 0; pass < 2; pass++)
        for (int line = 0; line < MAX_SIDE; line++)
            if (pass == job->resizes_y_first)
                along(&job->x, job->filter, plane[line], 1);
            else
                along(&job->y, job->filter, (uint8_t *)plane + line, MAX_SIDE);
}

static float expect_value(const struct formula *formula, int c, uint8_t byte)
{
    return ((float)byte / 255 - formula->mean[c]) / formula->deviation[c];
}

static const struct formula imagenet = {257.0F / 65536,
                                        (float)(1.0 / 255 - 257.0 / 65536),
                                        {0.485F, 0.456F, 0.406F},
                                        {0.229F, 0.224F, 0.225F}};

START_TEST(images_and_tensors_match_plain_arithmetic)
{
    int rendered = 0;
    for (int index = 0; index < CASES; index++) {
        int side = draw(2, MAX_SIDE), size = draw(0, 2) ? 4 : 1, channels = size == 1 ? 1 : 3;
        uint8_t **rows = noisy_rows(side, (size_t)side * size);
        struct render job = {.rows = (const uint8_t *const *)rows,
                             .formula = imagenet,
                             .x = draw_axis(side),
                             .y = draw_axis(side),
                             .pixel_size = size,
                             .filter = draw(FILTER_BILINEAR, FILTER_BICUBIC),
                             .resizes_y_first = draw(0, 1),
                             .is_interleaved = size == 4 && draw(0, 1)};
        int width = job.x.kept_length, height = job.y.kept_length, wrong = 0;
        float *values = job.to_values = calloc((size_t)channels * width * height, sizeof *values);
        uint8_t **image = noisy_rows(height, (size_t)width * size), plane[MAX_SIDE][MAX_SIDE];
        bool is_done = render(&job);
        job.to_rows = image;
        ck_assert(render(&job) == is_done);
        for (int c = 0; is_done && c < channels; c++) {
            expect_channel(&job, side, c, plane);
            for (int at = 0; at < width * height; at++) {
                uint8_t byte = plane[at / width][at % width];
                wrong += image[at / width][at % width * size + c] != byte;
                wrong += values[job.is_interleaved ? at * 3 + c : c * width * height + at] !=
                         expect_value(&imagenet, c, byte);
            }
        }
        ck_assert_msg(wrong == 0, "case %d: %d wrong values", index, wrong);
        rendered += is_done;
        free(values), free_rows(image), free_rows(rows);
    }
    ck_assert_int_gt(rendered, CASES * 8 / 10);
}

START_TEST(an_array_of_three_bytes_a_pixel_becomes_a_tensor)
{
    for (int width = 1; width < 40; width++) {
        uint8_t *pixels = noise((size_t)width * 2 * 3);
        float *values = calloc((size_t)width * 2 * 3, sizeof *values);
        ck_assert(render(&(struct render){.pixels = pixels,
                                          .to_values = values,
                                          .formula = imagenet,
                                          .x = {0, width, width, 0, width, 0},
                                          .y = {0, 2, 2, 0, 2, 0},
                                          .pixel_size = 3}));
        for (int i = 0; i < width * 2 * 3; i++)
            ck_assert(values[i % 3 * width * 2 + i / 3] ==
                      expect_value(&imagenet, i % 3, pixels[i]));
        free(pixels), free(values);
    }
}

START_TEST(an_axis_shorter_than_the_filter_is_refused)
{
    struct weights weights;
    ck_assert(!weights_make(&weights, &(struct axis){0, 3, 10, 0, 10, 0}, FILTER_BICUBIC));
    weights_free(&weights);
}

START_TEST(known_colours)
{
    const struct kernels *kernels = _i ? kernels_best() : &kernels_portable;
    const uint8_t rgb[] = {255, 0, 0, 1, 0, 255, 0, 2, 0, 0, 200, 3, 9, 9, 9, 4};
    const uint8_t hsv[] = {0, 255, 255, 1, 85, 255, 255, 2, 170, 255, 200, 3, 0, 0, 9, 4};
    uint8_t result[16];
    kernels->rgb_to_hsv(result, rgb, sizeof result);
    ck_assert_mem_eq(result, hsv, sizeof result);
    kernels->hsv_to_rgb(result, hsv, sizeof result);
    ck_assert_mem_eq(result, rgb, sizeof result);
    kernels->blend(result, (uint8_t[]){10, 100, 200}, (uint8_t[]){0, 111, 250}, 3, 1.5F, 0);
    ck_assert_mem_eq(result, ((uint8_t[]){0, 116, 255}), 3);
    kernels->blend(result, (uint8_t[]){10, 100, 200}, (uint8_t[]){0, 111, 250}, 3, 1.5F, 0.5F);
    ck_assert_mem_eq(result, ((uint8_t[]){0, 117, 255}), 3);
}

static void run_kernels(const struct kernels *kernels, uint8_t **to, const uint8_t *const *from,
                        const struct weights *weights, int length, int size)
{
    size_t bytes = (size_t)length * 4;
    kernels->resize_rows(to, from, size, weights);
    kernels->mix_rows(to[2], from, bytes, weights, weights->outputs / 2);
    kernels->blend(to[3], from[0], from[1], bytes, (float)length / 25 - 0.7F,
                   length % 2 ? 0.5F : 0);
    kernels->rgb_to_hsv(to[4], from[0], bytes);
    kernels->hsv_to_rgb(to[5], from[0], bytes);
    kernels->to_planes((float *)to[6], (size_t)length, from[0], length, size, &imagenet);
    for (int row = 0; row < 2; row++) /* whole groups may have been written */
        memset(to[row] + weights->outputs * size, 0, WEIGHTS_GROUP * 4);
}

START_TEST(the_portable_kernels_give_the_same_bytes)
{
    enum {
        ROWS = 7,
        BYTES = MAX_SIDE * 12
    };
    for (int index = 0; index < CASES; index++) {
        struct axis axis = draw_axis(draw(2, MAX_SIDE));
        struct weights weights;
        if (weights_make(&weights, &axis, draw(FILTER_BILINEAR, FILTER_BICUBIC))) {
            uint8_t **from = noisy_rows(weights.taps, (size_t)axis.length * 4);
            _Alignas(float) uint8_t results[2][ROWS][BYTES] = {0};
            for (int form = 0; form < 2; form++) {
                uint8_t *to[ROWS];
                for (int row = 0; row < ROWS; row++)
                    to[row] = results[form][row];
                run_kernels(form ? kernels_best() : &kernels_portable, to,
                            (const uint8_t *const *)from, &weights, axis.length, index % 3 ? 4 : 1);
            }
            ck_assert_msg(memcmp(results[0], results[1], sizeof results[0]) == 0, "case %d", index);
            free_rows(from);
        }
        weights_free(&weights);
    }
}

int main(void)
{
    TCase *tests = tcase_create("fetch_pixels");
    tcase_add_test(tests, images_and_tensors_match_plain_arithmetic);
    tcase_add_test(tests, an_array_of_three_bytes_a_pixel_becomes_a_tensor);
    tcase_add_test(tests, an_axis_shorter_than_the_filter_is_refused);
    tcase_add_loop_test(tests, known_colours, 0, 2);
    tcase_add_test(tests, the_portable_kernels_give_the_same_bytes);
    return unit_run("fetch_pixels", tests);
}
