/* copybench: stock, feedshim and pinned side by side in one preloaded process. */
#include <assert.h>
#include <err.h>
#include <stdio.h>

#include "../../../tests/support/pattern.h"
#include "crowd.h"
#include "rows.h"
#include "settings.h"
#include "tally.h"

#define MAX_ROWS 80
#define WARM_UP_BYTES (64 * MIB)

static const size_t sizes[] = {4 * KIB, 64 * KIB, 256 * KIB, 512 * KIB, MIB, 2 * MIB,
                               4 * MIB, 16 * MIB, 64 * MIB,  256 * MIB, GIB};

/* A 4000 x 4195 RGBA image, just over 64 MiB, in rows that the device pads. */
static const struct shape image = {.width = 16000, .height = 4195, .device_pitch = 16384};

static struct row rows[MAX_ROWS];
static size_t row_count;

/* Names the row FAMILY or FAMILY/SIZE, and keeps it if the command line asks for it. */
static void offer(const char *family, size_t size, struct row row)
{
    int shift = size % GIB == 0 ? 30 : size % MIB == 0 ? 20 : 10;
    if (size)
        snprintf(row.name, sizeof row.name, "%s/%zu%c", family, size >> shift, "?KMG"[shift / 10]);
    else
        snprintf(row.name, sizeof row.name, "%s", family);
    assert(row_count < MAX_ROWS);
    if (settings_select(row.name))
        rows[row_count++] = row;
}

static void offer_copy(const char *family, size_t size, struct row row)
{
    row.run = copies_run;
    row.span = copies_span(&row);
    if (size <= settings.max_bytes)
        offer(family, size, row);
}

static void list_rows(void)
{
    static const struct {
        const char *back_to_back, *gaps, *pitched;
    } families[DIRECTION_COUNT] = {
        {"upload", "upload-gap", "pitched-upload"},
        {"download", "download-gap", "pitched-download"},
    };
    for (enum direction way = 0; way < DIRECTION_COUNT; way++) {
        for (int gaps = 0; gaps <= 1; gaps++)
            for (size_t i = 0; i < sizeof sizes / sizeof sizes[0]; i++)
                offer_copy(
                    gaps ? families[way].gaps : families[way].back_to_back, sizes[i],
                    (struct row){.direction = way, .shape = shape_linear(sizes[i]), .gaps = gaps});
        offer_copy(families[way].pitched, 64 * MIB, (struct row){.direction = way, .shape = image});
    }
    offer("launch", 0, (struct row){.run = launches_run_calls});
    offer("launch-loop", 0, (struct row){.run = launches_run_loop});
    /* From 2 MiB, so that stock cannot carve its block from a page that the cache keeps mapped. */
    for (size_t size = 4 * MIB; size <= 64 * MIB; size *= 16)
        offer("alloc", size,
              (struct row){.run = launches_run_allocating, .shape = shape_linear(size)});
}

int main(int argc, char **argv)
{
    settings_parse(argc, argv);
    size_t warm_up_bytes = settings.max_bytes < WARM_UP_BYTES ? settings.max_bytes : WARM_UP_BYTES;
    list_rows();
    if (settings.list) {
        for (size_t i = 0; i < row_count; i++)
            puts(rows[i].name);
        return 0;
    }
    if (row_count == 0)
        errx(2, "no row matches; --list names them");

    tally_open();
    crowd_start();
    variants_start();
    tally_print_header(launches_start());
    if (settings.identify)
        return 0;

    size_t span = 0;
    for (size_t i = 0; i < row_count; i++)
        span = rows[i].span > span ? rows[i].span : span;
    if (span) {
        buffers_create(span > warm_up_bytes ? span : warm_up_bytes);
        crowd_meet();
        copies_warm_up(warm_up_bytes);
        tally_settle();
    }
    for (size_t i = 0; i < row_count; i++)
        rows[i].run(&rows[i]);
    return tally_failed();
}
