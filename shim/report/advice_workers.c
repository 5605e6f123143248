#include "report/advice_workers.h"

#include <inttypes.h>
#include <string.h>

#include "report/format.h"
#include "report/worker_safety.h"

struct sentence advice_fetch_fact(const struct loader_model *model)
{
    const struct report_loader_totals *totals = &model->totals;
    struct formatted rest = format_time(whole_number(model->floor_ns));
    if (totals->fetches == 0)
        return sentence("With its batches always ready, a step would take %s.", rest.text);
    struct sentence cpu =
        model->threads < 1.5
            ? sentence(
                  "%s on a CPU",
                  format_percent(min_double(share_of(totals->fetch_cpu_ns, totals->fetch_ns), 1))
                      .text)
            : sentence("on %" PRIu64 " cores", whole_number(model->threads));
    if (model->loader->workers_in_vain > 0)
        return sentence("A batch takes %s to fetch (%s), and %" PRIu64 " workers did not help.",
                        format_time(totals->fetch_ns / totals->fetches).text, cpu.text,
                        model->loader->workers_in_vain);
    return sentence("A batch takes %s to fetch (%s), and the rest of a step %s.",
                    format_time(totals->fetch_ns / totals->fetches).text, cpu.text, rest.text);
}

static struct offer offer_of(const struct loader_model *model, const char *key, uint64_t workers,
                             uint64_t cores)
{
    return (struct offer){
        .key = key,
        .gain_ns = excess_u64(model->totals.loop_ns, loader_loop_ns(model, workers, cores)),
        /* A disk that is saturated serves more workers no faster. */
        .bound = loader_mostly_waits(model) ? BOUND_AT_MOST : BOUND_ABOUT,
        .where = model->loader->where,
        .loader = model->loader,
        .fact = advice_fetch_fact(model),
    };
}

static struct sentence setting_of_workers(const struct report *report,
                                          const struct report_loader *loader, uint64_t workers)
{
    struct sentence setting = workers_setting(report, loader, workers);
    bool can_add = workers_can_be_added(report, loader);
    if (can_add && !workers_are_safe(report, loader))
        return sentence("Set FEEDSHIM_LOADER_WORKERS=auto; or %s", setting.text);
    setting.text[0] = (char)(setting.text[0] - 'a' + 'A');
    bool needs_shards = loader->iterable && workers_are_safe(report, loader);
    return sentence("%s%s", setting.text,
                    can_add        ? ", or FEEDSHIM_LOADER_WORKERS=auto"
                    : needs_shards ? ", with at least as many shards"
                                   : "");
}

/* `auto` has chosen the count, or workers did not pay or ran short of memory. */
static bool has_tried_workers(const struct report *report, const struct report_loader *loader)
{
    const char *refusal = workers_refusal(report, loader);
    if (refusal[0])
        return strstr(refusal, "memory") || strstr(refusal, "nothing needs doing");
    return workers_were_asked_for(report) && report->options.loader_workers == REPORT_UNSET;
}

uint64_t advise_workers(const struct adviser *adviser, const struct loader_model *model)
{
    uint64_t workers = loader_workers_wanted(model, model->cores);
    if (workers <= model->workers || has_tried_workers(adviser->report, model->loader))
        return 0;
    struct offer offer = offer_of(model, "add_workers", workers, model->cores);
    offer.change = setting_of_workers(adviser->report, model->loader, workers);
    /* A stream may have few shards, and work that leaves the fetch is still to be done. */
    if (model->loader->iterable || workers_fetch_uses_cuda(model->loader))
        offer.bound = BOUND_AT_MOST;
    return advice_offer(adviser, &offer);
}

uint64_t advise_cores(const struct adviser *adviser, const struct loader_model *model)
{
    uint64_t most = max_u64(2 * model->cores, 4);
    uint64_t workers = loader_workers_wanted(model, most);
    uint64_t cores =
        clamp_u64(whole_number((double)workers * model->threads) + 1, model->cores + 1, most);
    struct sentence more =
        sentence(" and %s", workers_setting(adviser->report, model->loader, workers).text);
    bool needs_setting =
        workers > model->workers && !has_tried_workers(adviser->report, model->loader);
    struct offer offer = offer_of(model, "add_cores", workers, cores);
    /* The loop's own work was measured while it too competed for a core. */
    if (loader_supply_ns(model, workers, cores) < model->floor_ns)
        offer.bound = BOUND_AT_LEAST;
    offer.change = sentence("Give the process %" PRIu64 " free cores%s", cores,
                            needs_setting ? more.text : "");
    return advice_offer(adviser, &offer);
}

uint64_t advise_shards(const struct adviser *adviser, const struct loader_model *model)
{
    struct offer offer = offer_of(model, "add_shards", model->workers, model->cores);
    offer.change =
        sentence("Split the data into %" PRIu64 " or more equal shards, one for each worker",
                 model->workers);
    return advice_offer(adviser, &offer);
}

bool advice_may_drop_workers(const struct report_loader *loader)
{
    return !loader->iterable && !loader->worker_init_fn;
}

uint64_t advise_no_workers(const struct adviser *adviser, const struct loader_model *model)
{
    const struct report_loader_totals *totals = &model->totals;
    double fetch_ns = loader_own_fetch_ns(model);
    double step_ns = max_double(model->host_ns + fetch_ns, model->gpu_ns);
    struct offer offer = offer_of(model, "remove_workers", model->workers, model->cores);
    offer.bound = BOUND_ABOUT;
    offer.gain_ns = excess_u64(
        totals->loop_ns, totals->sampler_ns + whole_number(step_ns * (double)totals->batches));
    offer.change =
        sentence("Set num_workers=0%s",
                 model->loader->persistent_workers ? ", without persistent_workers" : "");
    offer.fact = sentence("A batch takes only %s to fetch, but the loop waits %s for each.",
                          format_time(whole_number(fetch_ns)).text,
                          format_time(totals->wait_ns / totals->batches).text);
    return advice_offer(adviser, &offer);
}
