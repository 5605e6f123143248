#include "report/diagnosis.h"

#include <inttypes.h>
#include <string.h>

#include "report/format.h"
#include "report/period.h"
#include "report/steps.h"

#define NOTABLE_SHARE 0.05 /* of the period, with the GPU idle */
#define PACING_SHARE 0.15  /* of the period, in waits within epochs */
#define FULLY_OCCUPIED 0.6 /* of its time: a thread or a worker that this limits */
#define FEWEST_ITERATORS 4
#define RARE_SHARE 0.2 /* of the fetches */
#define LARGE_PICKLE (256 * KIB)

static const struct report_loader *idlest_loader(const struct report *report)
{
    const struct report_loader *idlest = NULL;
    uint64_t most_ns = whole_number(NOTABLE_SHARE * (double)report_judged(report).window_ns);
    for (size_t i = 0; i < report->loader_count; i++) {
        struct report_loader_totals totals = report_loader_judged(report, &report->loaders[i]);
        if (totals.batches > 0 && totals.idle_ns > most_ns) {
            idlest = &report->loaders[i];
            most_ns = totals.idle_ns;
        }
    }
    return idlest;
}

/* As in next(iter(loader)). Without workers, that matters only if it shuffles a long dataset. */
static bool drops_iterators(const struct loader_model *model)
{
    const struct report_loader_totals *totals = &model->totals;
    return totals->epochs >= FEWEST_ITERATORS && totals->batches <= totals->epochs + 1 &&
           report_loop_is_measured(model->loader) && totals->finished_epochs < totals->epochs / 2 &&
           (model->workers > 0 || totals->fetch_ns < totals->wait_ns / 2);
}

/* Whether the loop would do better to fetch for itself, even than with workers that persist. */
static bool has_needless_workers(const struct loader_model *model)
{
    const struct report_loader_totals *totals = &model->totals;
    double fetch_ns = loader_own_fetch_ns(model);
    uint64_t wait_ns = max_u64(totals->wait_ns - model->edge_ns, totals->wait_ns / 2);
    return model->workers == model->loader->workers && fetch_ns < 1.5 * LOADER_RECEIVING_NS &&
           fetch_ns < share_of(wait_ns, totals->batches);
}

/* The loop takes batches in order, so it waits for a slow one while the other workers rest. */
static bool has_slow_samples(const struct loader_model *model)
{
    const struct report_loader_totals *totals = &model->totals;
    return model->workers > 1 && totals->slow_fetches >= 2 &&
           share_of(totals->slow_fetches, totals->fetches) < RARE_SHARE &&
           totals->slow_fetch_ns > excess_u64(totals->wait_ns, model->edge_ns) / 2;
}

enum limit diagnosis_limit_of(const struct loader_model *model)
{
    const struct report_loader_totals *totals = &model->totals;
    if (drops_iterators(model))
        return LIMIT_NEW_ITERATORS;
    if (totals->sampler_ns > totals->wait_ns / 2)
        return LIMIT_SAMPLER;
    if (model->workers == 0)
        return LIMIT_NO_WORKERS;
    if (totals->fetches > 0 && has_needless_workers(model))
        return LIMIT_NEEDLESS_WORKERS;
    if (totals->epochs >= 2 && model->edge_ns > totals->wait_ns / 2)
        return LIMIT_RESTARTS;
    if (totals->fetches == 0)
        return LIMIT_LOADER;
    double step_ns = share_of(excess_u64(totals->loop_ns, model->edge_ns), totals->batches);
    double fetch_ns = share_of(totals->fetch_ns, totals->fetches);
    double fetching_ns = fetch_ns / (double)model->delivering;
    if (model->pinning_ns > max_double(FULLY_OCCUPIED * step_ns, fetching_ns))
        return LIMIT_PINNING;
    bool have_time =
        fetching_ns < FULLY_OCCUPIED * step_ns || fetching_ns * LOADER_HEADROOM < model->floor_ns;
    if (totals->pickled_bytes / totals->fetches >= LARGE_PICKLE &&
        (totals->unpickle_ns > totals->wait_ns / 4 || (have_time && !has_slow_samples(model))))
        return LIMIT_UNPICKLING;
    if (have_time)
        return has_slow_samples(model) ? LIMIT_SLOW_SAMPLES : LIMIT_HAND_OVER;
    if (model->delivering < model->workers)
        return LIMIT_IDLE_WORKERS;
    if (loader_mostly_waits(model))
        return LIMIT_STORAGE;
    if (model->is_crowded && model->workers >= model->cores)
        return LIMIT_NO_CORE;
    if (loader_workers_wanted(model, model->cores) > model->workers)
        return LIMIT_FEW_WORKERS;
    return model->workers + model->helper_cores + 1 >= model->cores ? LIMIT_NO_CORE : LIMIT_LOADER;
}

static struct sentence free_cores(const struct loader_model *model)
{
    uint64_t count = excess_u64(model->cores, model->workers + model->helper_cores + 1);
    if (count == 0)
        return sentence("no core is free");
    return sentence("%s %s free", format_counted(count, "core").text, count == 1 ? "is" : "are");
}

static struct formatted each(uint64_t ns, uint64_t count)
{
    return format_time(ns / max_u64(count, 1));
}

static struct sentence explain(const struct loader_model *model, enum limit limit)
{
    const struct report_loader_totals *totals = &model->totals;
    struct formatted workers = format_counted(model->workers, "worker");
    switch (limit) {
    case LIMIT_NO_WORKERS:
        return sentence("It has no workers, and %s.", free_cores(model).text);
    case LIMIT_FEW_WORKERS:
        return sentence("It has only %s, and %s.", workers.text, free_cores(model).text);
    case LIMIT_NO_CORE:
        return sentence("It has %s on %s: no core is left%s.", workers.text,
                        format_counted(model->cores, "core").text,
                        model->cores < model->loader->cpus ? ", as other work takes the rest" : "");
    case LIMIT_STORAGE:
        return sentence(
            "It has %s, and %s of a fetch is a wait, as for a disk or the network.", workers.text,
            format_percent(model->blocked_ns / share_of(totals->fetch_ns, totals->fetches)).text);
    case LIMIT_RESTARTS:
        return sentence("It %s in every epoch, which takes %s.",
                        model->loader->persistent_workers ? "starts with no batch ready"
                                                          : "restarts its workers",
                        each(model->edge_ns, totals->epochs).text);
    case LIMIT_PINNING:
        return sentence("It takes %s to pin each batch, so more workers cannot help.",
                        each(totals->pin_ns, totals->fetches).text);
    case LIMIT_HAND_OVER:
        return sentence("Its workers keep up. The time goes into moving batches to the training "
                        "process.");
    case LIMIT_SAMPLER:
        return sentence("Most of that is in its sampler, which workers do not run.");
    case LIMIT_NEW_ITERATORS:
        return sentence("It starts a new epoch for each batch, as next(iter(loader)) does.");
    case LIMIT_IDLE_WORKERS:
        return sentence("Only %" PRIu64 " of its %s deliver%s batches.", model->delivering,
                        workers.text, model->delivering == 1 ? "s" : "");
    case LIMIT_SLOW_SAMPLES:
        return sentence("A few slow batches hold up those that are ready behind them.");
    case LIMIT_UNPICKLING:
        return sentence("Its batches are not tensors, so they are pickled on their way.");
    case LIMIT_NEEDLESS_WORKERS:
        return sentence("Getting a batch from a worker takes longer than fetching it.");
    default:
        return sentence("It has %s.", workers.text);
    }
}

static void diagnose_loader(const struct report *report, const struct report_loader *loader,
                            struct diagnosis *diagnosis)
{
    struct loader_model model = loader_model_of(report, loader);
    struct mean_step step = step_of(report, loader);
    *diagnosis = (struct diagnosis){diagnosis_limit_of(&model), loader, loader->where,
                                    model.totals.idle_ns, ""};
    struct sentence text =
        sentence("%s of each %s step is a wait for the DataLoader at %s. %s",
                 format_time(step.parts_ns[STEP_LOADER]).text, format_time(step.mean_ns).text,
                 steps_loop_name(report, loader).text, explain(&model, diagnosis->limit).text);
    memcpy(diagnosis->text, text.text, sizeof text.text);
}

static void diagnose_collectives(struct judgement *judgement)
{
    struct diagnosis *diagnosis = &judgement->diagnosis;
    struct idle_part part = judgement->parts[PART_OTHER_RANKS];
    double share = share_of(part.ns, judgement->period.window_ns);
    if (share < NOTABLE_SHARE || part.ns <= diagnosis->idle_ns)
        return;
    *diagnosis = (struct diagnosis){LIMIT_OTHER_RANKS, NULL, part.where, part.ns, ""};
    struct sentence text = sentence("%s of the time is a wait in backward() or a collective, most "
                                    "of it%s. Another rank or the network is slower.",
                                    format_percent(share).text, sentence_at(part.where).text);
    memcpy(diagnosis->text, text.text, sizeof text.text);
}

void diagnosis_make(struct judgement *judgement)
{
    const struct report_loader *loader = idlest_loader(judgement->report);
    if (loader)
        diagnose_loader(judgement->report, loader, &judgement->diagnosis);
    diagnose_collectives(judgement);
}

bool diagnosis_others_set_the_pace(const struct judgement *judgement)
{
    const struct diagnosis *diagnosis = &judgement->diagnosis;
    if (diagnosis->limit == LIMIT_OTHER_RANKS &&
        diagnosis->idle_ns > period_idle_ns(&judgement->period) / 2)
        return true;
    const struct report_loader *loader = idlest_loader(judgement->report);
    if (!loader || loader->workers_used == 0)
        return false;
    struct loader_model model = loader_model_of(judgement->report, loader);
    return share_of(model.totals.wait_ns - model.edge_ns, judgement->period.window_ns) >
           PACING_SHARE;
}
