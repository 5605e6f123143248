#include "report/advice_loader.h"

#include <inttypes.h>

#include "report/format.h"
#include "report/loader_model.h"

#define FEWEST_BATCHES 3
/* What feedshim's hand-over and threaded pinning make of stock's. */
#define PINNING_SPEEDUP 2.5
#define HAND_OVER_OVERHEAD 1.2 /* of a step whose batches are always ready */

static uint64_t gain_with(const struct loader_model *model, uint64_t workers, uint64_t cores)
{
    return excess_u64(model->totals.loop_ns, loader_loop_ns(model, workers, cores));
}

static struct sentence fetch_fact(const struct loader_model *model)
{
    const struct report_loader_totals *totals = &model->totals;
    return sentence("A batch takes %s to fetch (%s on a CPU); the rest of a step, %s.",
                    format_time(totals->fetch_ns / totals->fetches).text,
                    format_percent(share_of(totals->fetch_cpu_ns, totals->fetch_ns)).text,
                    format_time(whole_number(model->floor_ns)).text);
}

static struct sentence setting_of_workers(const struct report *report,
                                          const struct loader_model *model, uint64_t workers)
{
    const struct report_loader *loader = model->loader;
    if (loader->iterable && model->workers == 0)
        return sentence("Shard the dataset by get_worker_info() and set num_workers=%" PRIu64,
                        workers);
    bool can_add = !loader->iterable && !loader->left_alone[0] && !report->options.loader_workers;
    return sentence("Set num_workers=%" PRIu64 "%s", workers,
                    can_add ? ", or FEEDSHIM_LOADER_WORKERS=auto" : "");
}

/* Either feedshim has tried more workers and they did not help, or it found them unsafe. */
static bool has_tried_workers(const struct report *report, const struct report_loader *loader)
{
    bool was_asked = report->options.loader_workers != 0 && !loader->iterable &&
                     report->mode != MODE_OBSERVE && report->options.loader != MODE_OBSERVE;
    return was_asked && (report->options.loader_workers == REPORT_UNSET || loader->left_alone[0]);
}

static void advise_workers(const struct adviser *adviser, const struct loader_model *model)
{
    uint64_t workers = loader_workers_wanted(model, model->cores);
    if (workers > model->workers && !has_tried_workers(adviser->report, model->loader))
        advice_offer(adviser, &(struct offer){
                                  .key = "add_workers",
                                  .gain_ns = gain_with(model, workers, model->cores),
                                  .where = model->loader->where,
                                  .fact = fetch_fact(model),
                                  .change = setting_of_workers(adviser->report, model, workers),
                              });
}

static void advise_cores(const struct adviser *adviser, const struct loader_model *model)
{
    uint64_t most = max_u64(2 * model->cores, 4);
    uint64_t workers = loader_workers_wanted(model, most);
    uint64_t cores = clamp_u64(workers + 1, model->cores + 1, most);
    struct sentence more = sentence(" and set num_workers=%" PRIu64, workers);
    advice_offer(adviser,
                 &(struct offer){
                     .key = "add_cores",
                     .gain_ns = gain_with(model, workers, cores),
                     /* The loop's own work was measured while it too competed for a core. */
                     .is_lower_bound = loader_supply_ns(model, workers, cores) < model->floor_ns,
                     .where = model->loader->where,
                     .fact = fetch_fact(model),
                     .change = sentence("Give the process %" PRIu64 " free cores%s", cores,
                                        workers > model->workers ? more.text : ""),
                 });
}

static void advise_persistence(const struct adviser *adviser, const struct loader_model *model)
{
    const struct report_loader_totals *totals = &model->totals;
    if (totals->epochs < 2 || model->loader->workers == 0 || model->loader->persistent_workers)
        return;
    /* Workers that stay still have to fetch each epoch's first batch while the loop waits. */
    double staying_ns = (model->cpu_ns + model->blocked_ns) * (double)totals->epochs;
    advice_offer(adviser,
                 &(struct offer){
                     .key = "keep_workers",
                     .gain_ns = min_u64(excess_u64(model->edge_ns, whole_number(staying_ns)),
                                        totals->idle_ns),
                     .where = model->loader->where,
                     .fact = sentence("Starting and ending the workers took %s in each of %s.",
                                      format_time(model->edge_ns / totals->epochs).text,
                                      format_counted(totals->epochs, "epoch").text),
                     .change = sentence("Set persistent_workers=True (it changes later shuffles)"),
                 });
}

static void advise_hand_over(const struct adviser *adviser, const struct loader_model *model)
{
    const struct report *report = adviser->report;
    const struct report_loader_totals *totals = &model->totals;
    if (report->mode != MODE_OBSERVE && report->options.loader != MODE_OBSERVE)
        return;
    double step_ns =
        max_double(model->floor_ns * HAND_OVER_OVERHEAD, model->pinning_ns / PINNING_SPEEDUP);
    advice_offer(adviser,
                 &(struct offer){
                     .key = "set_mode_on",
                     .gain_ns = excess_u64(excess_u64(totals->loop_ns, model->edge_ns),
                                           whole_number(step_ns * (double)totals->batches)),
                     .fact = sentence("PyTorch pins each batch on one thread, in %s; feedshim uses "
                                      "several, but only measured.",
                                      format_time(whole_number(model->pinning_ns)).text),
                     .change = sentence("Set FEEDSHIM_%s=on",
                                        report->mode == MODE_OBSERVE ? "MODE" : "LOADER"),
                 });
}

void advise_on_loader(const struct adviser *adviser)
{
    const struct diagnosis *diagnosis = &adviser->judgement->diagnosis;
    if (!diagnosis->loader)
        return;
    struct loader_model model = loader_model_of(adviser->report, diagnosis->loader);
    if (model.totals.batches < FEWEST_BATCHES || model.totals.fetches == 0)
        return;
    advise_persistence(adviser, &model);
    if (diagnosis->limit == LIMIT_PINNING)
        advise_hand_over(adviser, &model);
    else if (diagnosis->limit == LIMIT_NO_CORE)
        advise_cores(adviser, &model);
    else if (diagnosis->limit != LIMIT_RESTARTS && diagnosis->limit != LIMIT_HAND_OVER)
        advise_workers(adviser, &model);
}
