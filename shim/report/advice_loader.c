#include "report/advice_loader.h"

#include <inttypes.h>
#include <string.h>

#include "report/advice_workers.h"
#include "report/diagnosis.h"
#include "report/format.h"
#include "report/period.h"

#define FEWEST_BATCHES 3
/* What feedshim's hand-over and threaded pinning make of stock's. */
#define PINNING_SPEEDUP 2.5
#define HAND_OVER_OVERHEAD 1.2 /* of a step whose batches are always ready */
#define MANY_ROWS 64
#define ROW_NS 1000 /* the least that Python needs to index one */

/* Each rule returns what advice_offer does. */

static struct formatted each(uint64_t ns, uint64_t count)
{
    return format_time(ns / max_u64(count, 1));
}

static uint64_t offer_for(const struct adviser *adviser, const struct loader_model *model,
                          struct offer offer)
{
    offer.where = model->loader->where;
    offer.loader = model->loader;
    return advice_offer(adviser, &offer);
}

static uint64_t advise_persistence(const struct adviser *adviser, const struct loader_model *model)
{
    const struct report_loader_totals *totals = &model->totals;
    if (totals->epochs < 2 || model->loader->workers == 0 || model->loader->persistent_workers)
        return 0;
    /* Workers that stay still wait for the sampler, and fetch each epoch's first batch. */
    uint64_t staying_ns =
        totals->sampler_ns + whole_number(model->fetch_ns * (double)totals->epochs);
    return offer_for(
        adviser, model,
        (struct offer){
            .key = "keep_workers",
            .gain_ns = min_u64(excess_u64(model->edge_ns, staying_ns), totals->idle_ns),
            .fact =
                sentence("Starting and ending the workers took %s in each of %s.",
                         each(excess_u64(model->edge_ns, totals->sampler_ns), totals->epochs).text,
                         format_counted(totals->epochs, "epoch").text),
            .change = sentence("Set persistent_workers=True, if the dataset stays the same"),
        });
}

static uint64_t advise_mode_on(const struct adviser *adviser, const struct loader_model *model)
{
    const struct report *report = adviser->report;
    const struct report_loader_totals *totals = &model->totals;
    if (!report_only_observes_loaders(report))
        return 0;
    double step_ns =
        max_double(model->floor_ns * HAND_OVER_OVERHEAD, model->pinning_ns / PINNING_SPEEDUP);
    return advice_offer(
        adviser, &(struct offer){
                     .key = "set_mode_on",
                     .gain_ns = excess_u64(excess_u64(totals->loop_ns, model->edge_ns),
                                           whole_number(step_ns * (double)totals->batches)),
                     .loader = model->loader,
                     .fact = sentence(
                         "PyTorch pins a batch on one thread, in %s. feedshim would use several.",
                         format_time(whole_number(model->pinning_ns)).text),
                     .change = sentence("Set FEEDSHIM_%s=on",
                                        report->mode == MODE_OBSERVE ? "MODE" : "LOADER"),
                 });
}

/* Row by row, a batch of a thousand takes milliseconds. Indexed at once, it takes next to nothing.
 */
static bool indexes_rows(const struct loader_model *model)
{
    return strcmp(model->loader->dataset, "TensorDataset") == 0 && model->loader->gather == 0 &&
           model->cpu_ns > ROW_NS * (double)model->loader->batch_size &&
           model->cpu_ns > LOADER_RECEIVING_NS && model->loader->batch_size >= MANY_ROWS;
}

static struct sentence fetch_remedy(const struct loader_model *model)
{
    if (indexes_rows(model))
        return sentence("Index the tensors a batch at a time, in place of the DataLoader");
    if (loader_mostly_waits(model))
        return sentence("Keep the data in memory or on a faster disk, in larger files");
    return sentence("Preprocess the data once, or move its transforms to the GPU");
}

/* What is left to try where no gain can be predicted, or only a small one. */
static struct offer usual_remedy(const struct adviser *adviser, const struct loader_model *model,
                                 enum limit limit)
{
    const struct report_loader_totals *totals = &model->totals;
    struct offer offer = advice_at_most(adviser, "speed_up_fetch", totals->idle_ns);
    /* On a crowded machine, samples miss some of the waits. Their own clock does not. */
    uint64_t waits_ns = min_u64(totals->wait_ns, period_idle_ns(&adviser->judgement->period));
    offer.gain_ns = advice_at_most(adviser, offer.key, max_u64(waits_ns, totals->idle_ns)).gain_ns;
    switch (limit) {
    case LIMIT_SAMPLER:
        offer.key = "speed_up_sampler";
        offer.change = sentence("Make the sampler cheaper, or draw its indices ahead of time");
        offer.fact = sentence(
            "%s takes %s %s.",
            model->loader->sampler[0] ? format_tail(model->loader->sampler, 40).text : "It",
            each(totals->sampler_ns, totals->epochs ? totals->epochs : totals->batches).text,
            totals->epochs ? "an epoch" : "a batch");
        break;
    case LIMIT_NEW_ITERATORS:
        offer.key = "keep_iterator";
        offer.change = sentence("Call iter(loader) once, and again only when it has run out");
        offer.fact = sentence("Starting and ending an iterator takes %s.",
                              each(model->edge_ns, totals->epochs).text);
        /* After each fork, the loop's own work takes page faults too. */
        offer.gain_ns = period_idle_ns(&adviser->judgement->period);
        break;
    case LIMIT_SLOW_SAMPLES:
        offer.key = "skip_slow_batches";
        offer.change =
            sentence("Raise prefetch_factor, or set in_order=False if any order will do");
        offer.fact = sentence("%s of the batches take %s to fetch, and the others %s.",
                              format_percent(share_of(totals->slow_fetches, totals->fetches)).text,
                              each(totals->slow_fetch_ns, totals->slow_fetches).text,
                              each(excess_u64(totals->fetch_ns, totals->slow_fetch_ns),
                                   totals->fetches - totals->slow_fetches)
                                  .text);
        break;
    case LIMIT_UNPICKLING:
        offer.key = "return_tensors";
        offer.change = sentence("Have collate_fn return tensors, not NumPy arrays or lists");
        offer.fact =
            sentence("The loop takes %s to unpickle each batch of %s. Tensors need no copy.",
                     each(totals->unpickle_ns, totals->fetches).text,
                     format_bytes(totals->pickled_bytes / totals->fetches).text);
        offer.gain_ns = period_idle_ns(&adviser->judgement->period); /* the loop frees them too */
        break;
    case LIMIT_RESTARTS:
        offer.key = "lengthen_epochs";
        offer.change = sentence("Make an epoch longer, by going over the data several times in it");
        offer.fact = sentence(
            "An epoch has %s, and waits %s at its start and end.",
            format_batches(whole_number(share_of(model->loader->batches, model->loader->epochs)))
                .text,
            each(model->edge_ns, totals->epochs).text);
        break;
    case LIMIT_PINNING:
    case LIMIT_HAND_OVER:
    case LIMIT_NEEDLESS_WORKERS:
        offer.key = "shrink_batches";
        offer.change = sentence("Send a batch as a few tensors of a small type, such as uint8");
        offer.fact = advice_fetch_fact(model);
        /* Fewer tensors are also fewer to upload and to free. */
        offer.gain_ns =
            min_u64(offer.gain_ns + totals->idle_ns, period_idle_ns(&adviser->judgement->period));
        break;
    default:
        offer.likely_ns = indexes_rows(model) ? totals->wait_ns : offer.likely_ns;
        if (model->fetch_ns < LOADER_RECEIVING_NS && !adviser->takes_any)
            offer.likely_ns = 1; /* so short a fetch is mostly PyTorch's own overhead */
        offer.change = fetch_remedy(model);
        offer.fact = advice_fetch_fact(model);
    }
    return offer;
}

static uint64_t predict(const struct adviser *adviser, const struct loader_model *model,
                        enum limit limit)
{
    if (model->totals.batches < FEWEST_BATCHES || model->totals.fetches == 0 ||
        limit == LIMIT_NEW_ITERATORS)
        return 0;
    if (limit == LIMIT_NEEDLESS_WORKERS && advice_may_drop_workers(model->loader))
        return advise_no_workers(adviser, model);
    uint64_t kept_ns = advise_persistence(adviser, model);
    switch (limit) {
    case LIMIT_PINNING:
        return max_u64(kept_ns, advise_mode_on(adviser, model));
    case LIMIT_NO_CORE:
        return max_u64(kept_ns, advise_cores(adviser, model));
    case LIMIT_IDLE_WORKERS:
        return max_u64(kept_ns, advise_shards(adviser, model));
    case LIMIT_NO_WORKERS:
    case LIMIT_FEW_WORKERS:
    case LIMIT_STORAGE:
    case LIMIT_LOADER:
        return max_u64(kept_ns, advise_workers(adviser, model));
    default:
        return kept_ns;
    }
}

void advise_on_loaders(const struct adviser *adviser)
{
    const struct report *report = adviser->report;
    for (size_t i = 0; i < report->loader_count; i++) {
        struct loader_model model = loader_model_of(report, &report->loaders[i]);
        if (model.totals.idle_ns == 0)
            continue;
        enum limit limit = diagnosis_limit_of(&model);
        struct offer usual = usual_remedy(adviser, &model, limit);
        /* More cores are not always to be had. */
        if ((predict(adviser, &model, limit) <= usual.likely_ns || limit == LIMIT_NO_CORE) &&
            adviser->judgement->verdict != VERDICT_GPU_BOUND)
            offer_for(adviser, &model, usual);
    }
}
