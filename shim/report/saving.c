#include "report/saving.h"

#include "common/clock.h"
#include "common/numbers.h"
#include "report/loader_model.h"
#include "report/period.h"

/* A model of the copy engine's rate, to estimate the gain for copies that it did not stage. */
#define THREAD_BYTES_PER_S 4.5e9
#define HOST_BYTES_PER_S 40e9 /* more threads add nothing beyond this */
#define LINK_EFFICIENCY 0.8
/* Between PCIe 4 and 5. The estimate depends little on it. */
#define UNKNOWN_LINK_BYTES_PER_S 40e9
#define PAGE_FAULT_SCALING 0.7  /* of a thread's stock rate, when faults are what limits it */
#define NS_PER_STAGED_COPY 50e3 /* waking the workers and filling the pipeline */

/* A worker fetches more slowly than the loop would have, which can look like a gain this large. */
#define NOTABLE_FOR_WORKERS 0.2

static double ns_to_move(uint64_t bytes, double rate)
{
    return (double)bytes / rate * NS_PER_S;
}

static double modelled_rate(const struct report *report, enum direction direction,
                            const struct report_copies *copies, uint64_t workers)
{
    double thread_rate = THREAD_BYTES_PER_S;
    if (direction == DIRECTION_DOWNLOAD) /* the target often takes page faults */
        thread_rate = min_double(thread_rate, PAGE_FAULT_SCALING * report_rate(copies));
    double link =
        report->link_bytes_per_s ? (double)report->link_bytes_per_s : UNKNOWN_LINK_BYTES_PER_S;
    double host = min_double(thread_rate * ((double)workers + 1), HOST_BYTES_PER_S);
    double peak = min_double(host, LINK_EFFICIENCY * link);
    double ns = ns_to_move(copies->bytes, peak) + NS_PER_STAGED_COPY * (double)copies->count;
    return (double)copies->bytes / ns * NS_PER_S;
}

/* The share of these pageable copies' time that staging them should remove. */
static double staging_gain(const struct report *report, enum direction direction,
                           const struct report_copies *copies, uint64_t workers)
{
    double rate = report_rate(copies);
    if (rate <= 0 || copies->bytes == 0)
        return 0;
    return 1 - min_double(1, rate / modelled_rate(report, direction, copies, workers));
}

static struct saving would_save(const struct report *report, const struct report_period *period,
                                enum direction direction)
{
    const struct report_direction *all = &report->directions[direction];
    const struct report_copies *pageable = &period->copies[direction][COPY_PAGEABLE];
    double eligible =
        min_double(1, share_of(all->passed[PASS_OBSERVE].bytes, all->classes[COPY_PAGEABLE].bytes));
    struct saving saving = {.stock_rate = report_rate(pageable)};
    if (saving.stock_rate <= 0 || eligible <= 0)
        return (struct saving){0};
    double remaining = 1 - staging_gain(report, direction, pageable, report->workers);
    double stock_ns = ns_to_move(pageable->bytes, saving.stock_rate);
    saving.staged_rate = saving.stock_rate / remaining;
    saving.copy_ns = eligible * stock_ns * (1 - remaining);
    /* Device staging would move an upload into the time it now spends queued behind kernels. */
    if (direction == DIRECTION_UPLOAD && report->options.device_pool_size != 0)
        remaining -= min_double(remaining, (double)pageable->queue_wait_ns / stock_ns);
    saving.idle_ns = eligible * (double)pageable->idle_ns * (1 - remaining);
    return saving;
}

static struct saving did_save(const struct report *report, const struct report_period *period,
                              enum direction direction)
{
    const struct report_direction *all = &report->directions[direction];
    const struct report_copies *staged = &period->copies[direction][COPY_STAGED];
    struct saving saving = {.stock_rate = report_stock_rate(all),
                            .staged_rate = report_rate(staged)};
    if (saving.stock_rate <= 0 || saving.staged_rate <= 0)
        return (struct saving){0};
    double stock_ns = ns_to_move(staged->bytes, saving.stock_rate);
    double staged_ns = ns_to_move(staged->bytes, saving.staged_rate);
    /* Without feedshim the GPU would have waited for the copies that it still waits for, and for
     * those that feedshim hid behind kernels; not for those that the program hides itself. */
    double exposed = staged_ns > 0 ? (double)staged->idle_ns / staged_ns : 0;
    if (direction == DIRECTION_UPLOAD)
        exposed +=
            share_of(report->engine[ENGINE_OVERLAPPED].bytes, all->classes[COPY_STAGED].bytes);
    saving.copy_ns = stock_ns - staged_ns;
    saving.idle_ns = min_double(1, exposed) * stock_ns - (double)staged->idle_ns;
    return saving;
}

struct saving saving_of_copies(const struct report *report, const struct report_period *period,
                               enum direction direction)
{
    return (report->mode == MODE_OBSERVE ? would_save : did_save)(report, period, direction);
}

uint64_t saving_of_workers_ns(const struct report *report)
{
    uint64_t saved_ns = 0;
    for (size_t i = 0; i < report->loader_count; i++) {
        struct loader_model model = loader_model_of(report, &report->loaders[i]);
        uint64_t scripts = model.loader->workers;
        /* On a saturated disk, added workers only make each other's fetches longer. */
        if (model.workers <= scripts || loader_mostly_waits(&model))
            continue;
        double step_ns = scripts ? loader_supply_ns(&model, scripts, model.cores)
                                 : model.fetch_ns + model.host_ns;
        saved_ns +=
            excess_u64(whole_number(step_ns * (double)model.totals.batches), model.totals.loop_ns);
    }
    return share_of(saved_ns, report_judged(report).window_ns) < NOTABLE_FOR_WORKERS ? 0 : saved_ns;
}
