/* What the hooks cost a program that copies nothing, and what the allocation cache gains. */
#include "../../../tests/support/kernels.h"
#include "common/clock.h"
#include "crowd.h"
#include "rows.h"
#include "settings.h"
#include "tally.h"

enum {
    CALLS_PER_BLOCK = 128, /* few enough for the driver's queue: no call waits for the GPU */
    LOOP_LAUNCHES = 500,
    ALLOCATIONS_PER_BLOCK = 4,
    BLOCKS_PER_SAMPLE = 4,
    ROUND_TRIPS = 9,
};

#define SLOW_ROUND_TRIP_S 500e-6

typedef void step_fn(const struct cuda_api *api, const struct row *row);

static struct kernels kernels;

static void launch(const struct cuda_api *api, const struct row *row)
{
    (void)row;
    CUDA_CHECK(
        api->LaunchKernel(kernels.functions[KERNEL_EMPTY], 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL));
}

static void allocate_launch_free(const struct cuda_api *api, const struct row *row)
{
    CUdeviceptr block;
    CUDA_CHECK(api->MemAlloc(&block, row->shape.width));
    launch(api, row);
    CUDA_CHECK(api->MemFree(block));
}

static double time_steps(const struct cuda_api *api, const struct row *row, step_fn *step,
                         unsigned steps, bool until_done)
{
    uint64_t start = clock_now_ns();
    for (unsigned i = 0; i < steps; i++)
        step(api, row);
    uint64_t issued = clock_now_ns();
    CUDA_CHECK(api->StreamSynchronize(NULL));
    return (double)((until_done ? clock_now_ns() : issued) - start) / NS_PER_S / steps;
}

static void compare(const struct row *row, step_fn *step, unsigned steps, bool until_done,
                    unsigned samples_per_round)
{
    for (enum variant variant = VARIANT_STOCK; variant <= VARIANT_FEEDSHIM; variant++) {
        time_steps(variant_api(variant), row, step, steps, until_done);
        uint64_t cpu = tally_cpu_begin();
        for (unsigned block = 0; block < BLOCKS_PER_SAMPLE; block++)
            time_steps(variant_api(variant), row, step, steps, until_done);
        tally_cpu_end(variant, cpu, BLOCKS_PER_SAMPLE * steps);
    }

    /* A launch's cost drifts by more than the hooks add, so both samples span the same moments. */
    for (unsigned sample = 0; sample < settings.rounds * samples_per_round; sample++) {
        double seconds[VARIANT_CONTENDERS] = {0};
        crowd_meet();
        for (unsigned turn = 0; turn < BLOCKS_PER_SAMPLE * VARIANT_CONTENDERS; turn++) {
            enum variant variant =
                variant_at(sample + turn / VARIANT_CONTENDERS, turn, VARIANT_CONTENDERS);
            seconds[variant] += time_steps(variant_api(variant), row, step, steps, until_done);
        }
        for (enum variant variant = VARIANT_STOCK; variant <= VARIANT_FEEDSHIM; variant++)
            tally_add(variant, seconds[variant] / BLOCKS_PER_SAMPLE);
    }
    tally_print_row(row->name, 0);
}

bool launches_start(void)
{
    kernels_load(&kernels);
    /* From a program's first kernel on, the library samples the GPU and watches each copy. */
    time_steps(&cu, NULL, launch, 1, true);
    /* Beside another process's kernel, each of ours waits out a time slice of milliseconds. */
    bool always_slow = settings.processes == 1 && !cuda_is_fake();
    for (unsigned trip = 0; always_slow && trip < ROUND_TRIPS; trip++)
        always_slow = time_steps(&raw, NULL, launch, 1, true) > SLOW_ROUND_TRIP_S;
    return always_slow;
}

void launches_run_calls(const struct row *row)
{
    compare(row, launch, CALLS_PER_BLOCK, false, TALLY_SAMPLES_PER_ROUND);
}

void launches_run_loop(const struct row *row)
{
    compare(row, launch, LOOP_LAUNCHES, true, 8);
}

void launches_run_allocating(const struct row *row)
{
    compare(row, allocate_launch_free, ALLOCATIONS_PER_BLOCK, true, 4);
}
