#include "report/loader_model.h"

#include "common/numbers.h"
#include "report/period.h"
#include "report/steps.h"

/* The second half of a machine's CPUs are mostly hyperthreads, and all share caches and memory. */
#define SECOND_HALF_YIELD 0.7
#define CROWDED_SHARE 0.25        /* of a fetch, spent waiting for a core */
#define COMPUTING_SHARE 0.25      /* of a fetch, on helper threads */
#define STARTING_A_WORKER_NS 60e6 /* a fork of a process that uses CUDA, and its end */
#define COLD_FETCHES 2            /* of each new worker */

/* How many cores' worth of work `busy` of the `cores` do. */
static double capacity(double busy, uint64_t cores)
{
    double half = max_double((double)cores / 2, 1);
    return busy <= half ? busy : half + SECOND_HALF_YIELD * (busy - half);
}

/* A starved loop leaves its own core half idle, which matters where there are few. */
static uint64_t cores_for_workers(uint64_t cores)
{
    return cores <= 4 ? cores : cores - 1;
}

/* Sets what a fetch takes of CPUs, and of time in which it waits for something else. */
static void model_fetch(struct loader_model *model)
{
    const struct report_loader_totals *totals = &model->totals;
    uint64_t own_ns = excess_u64(totals->fetch_cpu_ns, totals->fetch_helper_cpu_ns);
    /* Waiting for a helper thread, a library's or feedshim's, is no wait for storage. */
    uint64_t helped_ns = max_u64(totals->fetch_helper_cpu_ns, totals->fetch_decode_wait_ns);
    uint64_t helpers_ns = max_u64(helped_ns, totals->ahead_cpu_ns);
    uint64_t no_core_ns = totals->fetch_no_core_ns;
    /* A helper's wait for a core cannot be read. It is taken to fare as the fetching thread does
     * or, if helpers do much of a fetch, to be all the rest. */
    uint64_t rest_ns = excess_u64(totals->fetch_ns, own_ns + helped_ns + no_core_ns);
    uint64_t alike_ns =
        whole_number(share_of(no_core_ns, own_ns) * (double)totals->fetch_helper_cpu_ns);
    double helped_share = share_of(totals->fetch_helper_cpu_ns, totals->fetch_ns);
    if (helped_share > COMPUTING_SHARE / 2 && totals->fetch_helper_cpu_ns > own_ns)
        no_core_ns += min_u64(alike_ns, rest_ns);
    if (helped_share > COMPUTING_SHARE)
        no_core_ns = totals->fetch_no_core_ns + rest_ns;
    model->blocked_ns =
        share_of(excess_u64(totals->fetch_ns, own_ns + helped_ns + no_core_ns), totals->fetches);
    model->threads = max_double(share_of(own_ns + helpers_ns, totals->fetch_ns), 1);
    model->helper_cores = whole_number(share_of(helpers_ns, totals->loop_ns));

    double cpu_ns = share_of(own_ns + helpers_ns, totals->fetches);
    double busy_cores = cpu_ns * share_of(totals->batches, totals->loop_ns);
    model->is_crowded = share_of(no_core_ns, totals->fetch_ns) > CROWDED_SHARE;
    if (model->is_crowded && model->workers < model->cores)
        model->cores = clamp_u64(whole_number(busy_cores), 1, model->cores);
    model->cpu_ns =
        busy_cores > 1 ? cpu_ns * capacity(busy_cores, model->cores) / busy_cores : cpu_ns;
    model->fetch_ns = model->cpu_ns / model->threads + model->blocked_ns;
}

struct loader_model loader_model_of(const struct report *report, const struct report_loader *loader)
{
    struct report_loader_totals totals = report_loader_judged(report, loader);
    struct loader_model model = {
        .loader = loader,
        .totals = totals,
        .workers = min_u64(loader->workers_used, UINT32_MAX),
        .cores = clamp_u64(loader->cpus, 1, UINT32_MAX),
        .edge_ns = min_u64(totals.start_wait_ns + totals.end_wait_ns, totals.wait_ns),
        .host_ns = share_of(excess_u64(totals.loop_ns, totals.wait_ns), totals.batches),
    };
    model.delivering = model.workers;
    if (loader->iterable && totals.busiest_worker_fetches > 0)
        model.delivering =
            clamp_u64(whole_number(share_of(totals.fetches, totals.busiest_worker_fetches)), 1,
                      model.workers);
    model_fetch(&model);

    /* feedshim's copy threads pin on the cores that the workers leave; PyTorch, on one. */
    model.pinning_ns = share_of(totals.pin_ns, totals.fetches);
    model.pinners = loader->pinned_bytes ? clamp_u64(excess_u64(model.cores, model.workers), 1,
                                                     LOADER_PINNING_THREADS)
                                         : 1;

    /* A loop that does not wait for the GPU queues its work in less time than that takes. */
    struct mean_step step = step_of(report, loader);
    model.gpu_ns = (double)(step.parts_ns[STEP_GPU] + step.parts_ns[STEP_COPIES]);
    model.floor_ns =
        max_double(model.host_ns + (model.workers ? 0 : LOADER_RECEIVING_NS), model.gpu_ns);
    return model;
}

bool loader_mostly_waits(const struct loader_model *model)
{
    return model->blocked_ns > share_of(model->totals.fetch_ns, model->totals.fetches) / 2;
}

double loader_own_fetch_ns(const struct loader_model *model)
{
    const struct report_loader_totals *totals = &model->totals;
    double share = 1;
    if (totals->slow_fetches <= COLD_FETCHES * (totals->epochs + 1) * model->workers &&
        totals->slow_fetches < totals->fetches / 2 && totals->epochs > 0)
        share = (1 - share_of(totals->slow_fetch_ns, totals->fetch_ns)) /
                (1 - share_of(totals->slow_fetches, totals->fetches));
    double fetch_ns =
        share_of(excess_u64(totals->fetch_ns, totals->fetch_no_core_ns), totals->fetches);
    return fetch_ns * max_double(share, 0) + model->pinning_ns;
}

double loader_supply_ns(const struct loader_model *model, uint64_t workers, uint64_t cores)
{
    /* feedshim's decoding threads get only whole cores that a worker has to itself. */
    double threads = model->threads;
    if (model->totals.ahead_cpu_ns > 0)
        threads = min_double(threads, (double)max_u64(cores / workers, 1));
    double by_workers = (model->cpu_ns / threads + model->blocked_ns) / (double)workers;
    double busy = min_double((double)workers * threads, (double)cores_for_workers(cores));
    double by_their_cores = model->cpu_ns / capacity(busy, cores);
    double pinning_cpu_ns = model->pinning_ns * (double)model->pinners;
    double by_all_cores = (model->cpu_ns + pinning_cpu_ns + model->host_ns) / (double)cores;
    /* One batch is pinned at a time. More cores would speed that up by an unknown amount. */
    double by_pinning = cores > model->cores ? 0 : model->pinning_ns;
    return max_double(max_double(by_workers, by_pinning), max_double(by_their_cores, by_all_cores));
}

uint64_t loader_workers_wanted(const struct loader_model *model, uint64_t cores)
{
    double workers_a_core =
        min_double(1 + model->blocked_ns / max_double(model->cpu_ns, 1), LOADER_WORKERS_A_CORE);
    uint64_t most = whole_number((double)cores_for_workers(cores) * workers_a_core);
    if (model->totals.epochs > 0)
        most = min_u64(most, model->totals.batches / model->totals.epochs);
    most = min_u64(most, LOADER_MOST_WORKERS);
    uint64_t workers = max_u64(model->workers, 1);
    /* Each must also gain more than its start costs in every epoch. */
    while (workers < most &&
           loader_supply_ns(model, workers, cores) * LOADER_HEADROOM > model->floor_ns &&
           loader_supply_ns(model, workers + 1, cores) < loader_supply_ns(model, workers, cores) &&
           (model->totals.epochs < 2 ||
            loader_loop_ns(model, workers + 1, cores) <= loader_loop_ns(model, workers, cores)))
        workers++;
    return workers;
}

uint64_t loader_loop_ns(const struct loader_model *model, uint64_t workers, uint64_t cores)
{
    const struct report_loader_totals *totals = &model->totals;
    double step_ns = max_double(model->floor_ns, loader_supply_ns(model, workers, cores));
    double starts = model->loader->persistent_workers
                        ? 0
                        : (double)totals->epochs * (double)excess_u64(workers, model->workers);
    return whole_number(step_ns * (double)totals->batches + (double)model->edge_ns +
                        starts * STARTING_A_WORKER_NS);
}
