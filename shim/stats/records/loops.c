#include "stats/records/loops.h"

#include <stdlib.h>

#include "common/numbers.h"
#include "common/relaxed.h"
#include "common/thread.h"

static _Atomic uint64_t all_gpu_ns, all_copy_idle_ns, all_launches;

/* This thread's time that belongs to one loop alone, and so not to a loop around that one. */
static THREAD_LOCAL struct loop_clocks in_single_loops;
static THREAD_LOCAL const struct loop *latest_loop;

void loops_wind(uint64_t gpu_ns, uint64_t copy_idle_ns, uint64_t launches)
{
    relaxed_bump(&all_gpu_ns, gpu_ns);
    relaxed_bump(&all_copy_idle_ns, copy_idle_ns);
    relaxed_bump(&all_launches, launches);
}

struct loop_clocks loops_read_clocks(uint64_t now_ns)
{
    return (struct loop_clocks){now_ns, relaxed_load(&all_gpu_ns), relaxed_load(&all_copy_idle_ns),
                                relaxed_load(&all_launches)};
}

static struct loop_clocks minus(struct loop_clocks a, struct loop_clocks b)
{
    return (struct loop_clocks){excess_u64(a.wall_ns, b.wall_ns), excess_u64(a.gpu_ns, b.gpu_ns),
                                excess_u64(a.copy_idle_ns, b.copy_idle_ns),
                                excess_u64(a.launches, b.launches)};
}

static struct loop_clocks plus(struct loop_clocks a, struct loop_clocks b, double factor)
{
    return (struct loop_clocks){a.wall_ns + whole_number((double)b.wall_ns * factor),
                                a.gpu_ns + whole_number((double)b.gpu_ns * factor),
                                a.copy_idle_ns + whole_number((double)b.copy_idle_ns * factor),
                                a.launches + whole_number((double)b.launches * factor)};
}

/* A loop that was left by `break` never says when it was done with its last batch. That is taken to
 * have lasted as long as the others, unless the program always takes just one. */
static double share_after_break(const struct loop *loop, const struct report_loader *totals,
                                uint64_t gap_ns)
{
    if (loop->epoch_batches == 1 && loop->earlier_epoch_batches == 1)
        return 1;
    uint64_t usual_ns = excess_u64(totals->loop_ns, totals->wait_ns) / max_u64(totals->batches, 1);
    return min_double(share_of(usual_ns, gap_ns), 1);
}

/* Reservoir sampling. Every nth step would fall into step with gradient accumulation or logging. */
static void add_step(struct loop *loop, struct report_loader *totals)
{
    static uint64_t random = UINT64_C(0x9e3779b97f4a7c15);
    random = random * UINT64_C(6364136223846793005) + 1;
    uint64_t batch = ++totals->batches;
    uint64_t place = batch <= LOOP_KEPT_STEPS ? batch - 1 : (random >> 16) % batch;
    if (place < LOOP_KEPT_STEPS)
        loop->steps[place] = (struct loop_step){batch, totals->loop_ns - loop->loop_at_batch_ns};
    loop->loop_at_batch_ns = totals->loop_ns;
    loop->epoch_batches++;
}

/* The wait, and the work on the batch before it. */
static struct loop_clocks own_time(const struct loop *loop, const struct report_loader *totals,
                                   const struct loop_wait *wait, bool is_new_epoch)
{
    struct loop_clocks waited = minus(wait->end, wait->start);
    if (loop->working_thread != &in_single_loops || wait->kind == WAIT_ABANDONED)
        return waited;
    struct loop_clocks gap = minus(minus(wait->start, in_single_loops), loop->given);
    return plus(waited, gap, is_new_epoch ? share_after_break(loop, totals, gap.wall_ns) : 1);
}

void loop_add_wait(struct loop *loop, struct report_loader *totals, const struct loop_wait *wait)
{
    bool is_new_epoch = wait->kind == WAIT_EPOCH_START && !wait->has_batch;
    bool is_end = wait->kind != WAIT_EPOCH_START && !wait->has_batch;
    uint64_t wait_ns = wait->end.wall_ns - wait->start.wall_ns;
    struct loop_clocks own = own_time(loop, totals, wait, is_new_epoch);
    totals->loop_ns += own.wall_ns;
    totals->gpu_ns += own.gpu_ns;
    totals->copy_idle_ns += own.copy_idle_ns;
    totals->launches += own.launches;
    totals->wait_ns += wait_ns;
    totals->start_wait_ns += wait->kind == WAIT_EPOCH_START ? wait_ns : 0;
    loop->last_end_wait_ns = is_end ? wait_ns : 0;
    totals->end_wait_ns += loop->last_end_wait_ns;
    totals->finished_epochs += is_end && wait->kind == WAIT_WITHIN_EPOCH;

    if (!wait->is_nested) {
        if (latest_loop == loop)
            in_single_loops = plus(in_single_loops, own, 1);
        else if (!wait->has_batch)
            in_single_loops = plus(in_single_loops, minus(wait->end, wait->start), 1);
        latest_loop = loop;
    }
    if (wait->kind == WAIT_ABANDONED) /* the loop may yet work on its last batch */
        return;
    if (is_new_epoch) {
        loop->earlier_epoch_batches = loop->epoch_batches;
        loop->epoch_batches = 0;
    }
    loop->working_thread = wait->has_batch ? &in_single_loops : NULL;
    loop->given = minus(wait->end, in_single_loops);
    if (wait->has_batch)
        add_step(loop, totals);
}

static int shortest_first(const void *one, const void *other)
{
    uint64_t a = *(const uint64_t *)one;
    uint64_t b = *(const uint64_t *)other;
    return (a > b) - (a < b);
}

void loop_fill_steps(const struct loop *loop, struct report_loader *entry, uint64_t batches_before)
{
    static uint64_t lengths_ns[LOOP_KEPT_STEPS];
    size_t count = 0;
    for (size_t i = 0; i < LOOP_KEPT_STEPS; i++)
        if (loop->steps[i].batch > max_u64(batches_before, 1))
            lengths_ns[count++] = loop->steps[i].length_ns;
    qsort(lengths_ns, count, sizeof *lengths_ns, shortest_first);
    entry->step_median_ns = count ? lengths_ns[count / 2] : 0;
    entry->step_p95_ns = count ? lengths_ns[count * 95 / 100] : 0;
}
