/* The size table: each variant in turn copies a batch of cold buffers, each copy timed alone. */
#include <unistd.h>

#include "../../../tests/fakecuda/random.h"
#include "../../../tests/support/pattern.h"
#include "common/clock.h"
#include "crowd.h"
#include "rows.h"
#include "settings.h"
#include "tally.h"

#define BATCH_COPIES 32
#define BATCH_BYTES (32 * MIB)
#define GAP_US 2000
#define GAP_TURNS_PER_ROUND 6
#define FEWER_ROUNDS_FROM (256 * MIB)
#define WARM_UP_COPIES 8

static unsigned copies_that_fit(const struct row *row, unsigned most)
{
    size_t fitting = BATCH_BYTES / shape_bytes(row->shape);
    return (unsigned)(fitting < 1 ? 1 : fitting < most ? fitting : most);
}

/* With gaps, the variants take turns copy by copy, so that both meet the same drift. */
static unsigned timed_copies(const struct row *row)
{
    return row->gaps ? 1 : copies_that_fit(row, BATCH_COPIES);
}

/* A back-to-back batch opens with an untimed copy, which follows a pause. The largest sizes do
 * without, to save time and memory. */
static unsigned untimed_copies(const struct row *row)
{
    return !row->gaps && shape_bytes(row->shape) < FEWER_ROUNDS_FROM;
}

size_t copies_span(const struct row *row)
{
    return (untimed_copies(row) + timed_copies(row)) * row->shape.device_pitch * row->shape.height;
}

/* The library makes its pool and times itself during its first large copies. */
void copies_warm_up(size_t bytes)
{
    for (enum direction direction = 0; direction < DIRECTION_COUNT; direction++) {
        CUdeviceptr device = buffers_device(direction, bytes);
        buffers_copy(&raw, direction, buffers_cold_host(VARIANT_STOCK, bytes), device,
                     shape_linear(bytes));
        for (int copy = 0; copy < WARM_UP_COPIES; copy++)
            buffers_copy(&cu, direction, buffers_cold_host(VARIANT_FEEDSHIM, bytes), device,
                         shape_linear(bytes));
    }
}

static void run_batch(const struct row *row, enum variant variant, bool verify)
{
    unsigned untimed = untimed_copies(row), copies = untimed + timed_copies(row);
    size_t bytes = shape_bytes(row->shape);
    size_t stride = row->shape.device_pitch * row->shape.height;
    char *host = buffers_cold_host(variant, copies * bytes);
    CUdeviceptr device = buffers_device(row->direction, copies * stride);

    crowd_meet();
    uint64_t cpu = tally_cpu_begin();
    for (unsigned copy = 0; copy < copies; copy++) {
        if (row->gaps)
            usleep(GAP_US);
        uint64_t start = clock_now_ns();
        buffers_copy(variant_api(variant), row->direction, host + copy * bytes,
                     device + copy * stride, row->shape);
        uint64_t end = clock_now_ns();
        if (copy >= untimed)
            tally_add(variant, (double)(end - start) / NS_PER_S);
    }
    tally_cpu_end(variant, cpu, copies);
    crowd_meet();

    struct shape batch = row->shape;
    if (batch.height > 1)
        batch.height *= copies;
    else
        batch = shape_linear(copies * bytes);
    if (verify && !buffers_equal(host, device, batch))
        tally_wrong_bytes(variant);
}

static unsigned rounds_of(const struct row *row)
{
    if (shape_bytes(row->shape) >= FEWER_ROUNDS_FROM)
        return settings.rounds > 1 ? settings.rounds / 2 : 1;
    return settings.rounds * (row->gaps ? copies_that_fit(row, GAP_TURNS_PER_ROUND) : 1);
}

/* A fixed order of turns would fall into step with the scheduler's time slices. */
static unsigned shuffle(uint64_t number)
{
    return (uint16_t)random_next(&number);
}

void copies_run(const struct row *row)
{
    unsigned rounds = rounds_of(row);
    bool is_close = false;
    for (unsigned round = 0; round < rounds || is_close; round++) {
        unsigned variants = round < rounds ? VARIANT_COUNT : VARIANT_CONTENDERS;
        for (unsigned turn = 0; turn < variants; turn++)
            run_batch(row, variant_at(round + shuffle(round / variants), turn, variants),
                      round == 0 || round == rounds - 1);
        is_close = tally_end_round();
    }
    tally_print_row(row->name, shape_bytes(row->shape));
}
