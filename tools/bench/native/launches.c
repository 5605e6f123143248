/* What the hooks cost a program that copies nothing, and what the allocation cache gains. */
#include "../../../tests/support/kernels.h"
#include "common/clock.h"
#include "crowd.h"
#include "rows.h"
#include "settings.h"
#include "tally.h"

enum {
    CALLS_PER_SAMPLE = 128, /* few enough for the driver's queue: no call waits for the GPU */
    LOOP_LAUNCHES = 2000,
    ALLOCATIONS_PER_SAMPLE = 10,
    CONTENDERS = 2, /* stock and feedshim */
};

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
    if (!kernels.module)
        kernels_load(&kernels);
    for (unsigned turn = 0; turn < CONTENDERS; turn++)
        time_steps(variant_api(variant_at(0, turn, CONTENDERS)), row, step, steps, until_done);

    for (unsigned round = 0; round < settings.rounds * samples_per_round; round++) {
        for (unsigned turn = 0; turn < CONTENDERS; turn++) {
            enum variant variant = variant_at(round, turn, CONTENDERS);
            crowd_meet();
            uint64_t cpu = tally_cpu_begin();
            tally_add(variant, time_steps(variant_api(variant), row, step, steps, until_done));
            tally_cpu_end(variant, cpu, steps);
        }
    }
    tally_print_row(row->name, 0);
}

void launches_run_calls(const struct row *row)
{
    compare(row, launch, CALLS_PER_SAMPLE, false, TALLY_SAMPLES_PER_ROUND);
}

void launches_run_loop(const struct row *row)
{
    compare(row, launch, LOOP_LAUNCHES, true, 6);
}

void launches_run_allocating(const struct row *row)
{
    compare(row, allocate_launch_free, ALLOCATIONS_PER_SAMPLE, true, 4);
}
