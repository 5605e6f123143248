#include "report/diagnosis.h"

#include "common/strbuf.h"
#include "report/format.h"
#include "report/loader_model.h"
#include "report/period.h"

#define NOTABLE_SHARE 0.05 /* of the period, with the GPU idle */
#define PACING_SHARE 0.15  /* of the period, in waits within epochs */
#define FULLY_OCCUPIED 0.6 /* of its time: a thread or a worker that this limits */
#define SITE_BYTES 40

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

static enum limit limit_of(const struct loader_model *model)
{
    const struct report_loader_totals *totals = &model->totals;
    if (model->workers == 0)
        return LIMIT_NO_WORKERS;
    if (totals->epochs >= 2 && model->edge_ns > totals->wait_ns / 2)
        return LIMIT_RESTARTS;
    if (totals->fetches == 0)
        return LIMIT_LOADER;
    double step_ns = share_of(excess_u64(totals->loop_ns, model->edge_ns), totals->batches);
    double fetching_ns = share_of(totals->fetch_ns, totals->fetches) / (double)model->workers;
    if (model->pinning_ns > max_double(FULLY_OCCUPIED * step_ns, fetching_ns))
        return LIMIT_PINNING;
    if (fetching_ns < FULLY_OCCUPIED * step_ns || fetching_ns * LOADER_HEADROOM < model->floor_ns)
        return LIMIT_HAND_OVER;
    if (model->blocked_ns > share_of(totals->fetch_ns, totals->fetches) / 2)
        return LIMIT_STORAGE;
    if (loader_workers_wanted(model, model->cores) > model->workers)
        return LIMIT_FEW_WORKERS;
    return model->workers + 1 >= model->cores ? LIMIT_NO_CORE : LIMIT_LOADER;
}

static void put_free_cores(struct strbuf *out, const struct loader_model *model)
{
    uint64_t decoding = whole_number(share_of(model->totals.ahead_cpu_ns, model->totals.loop_ns));
    uint64_t free_cores = excess_u64(excess_u64(model->cores, decoding), model->workers + 1);
    if (free_cores == 0)
        strbuf_put(out, ", and no core is free");
    else
        strbuf_print(out, ", and %s %s free", format_counted(free_cores, "core").text,
                     free_cores == 1 ? "is" : "are");
}

static void put_limit(struct strbuf *out, const struct loader_model *model, enum limit limit)
{
    const struct report_loader_totals *totals = &model->totals;
    struct formatted workers = format_counted(model->workers, "worker");
    switch (limit) {
    case LIMIT_NO_WORKERS:
        strbuf_put(out, ", which has no workers");
        put_free_cores(out, model);
        break;
    case LIMIT_FEW_WORKERS:
        strbuf_print(out, ", which has only %s", workers.text);
        put_free_cores(out, model);
        break;
    case LIMIT_NO_CORE:
        strbuf_print(out, ", which has %s on %s: no core is left", workers.text,
                     format_counted(model->cores, "core").text);
        if (model->cores < model->loader->cpus)
            strbuf_put(out, ", as other work takes the rest");
        break;
    case LIMIT_STORAGE:
        strbuf_print(
            out, ", which has %s: %s of a fetch is a wait, as for storage", workers.text,
            format_percent(model->blocked_ns / share_of(totals->fetch_ns, totals->fetches)).text);
        break;
    case LIMIT_RESTARTS:
        strbuf_print(out, ", which %s in every epoch, at a cost of %s",
                     model->loader->persistent_workers ? "starts with an empty queue"
                                                       : "restarts its workers",
                     format_time(model->edge_ns / totals->epochs).text);
        break;
    case LIMIT_PINNING:
        strbuf_print(out, ", which takes %s to pin each batch: more workers cannot help",
                     format_time(totals->pin_ns / totals->fetches).text);
        break;
    case LIMIT_HAND_OVER:
        strbuf_print(out, ", which has %s with time to spare: it goes into receiving their batches",
                     workers.text);
        break;
    default:
        break;
    }
}

static void diagnose_loader(const struct report *report, const struct report_loader *loader,
                            struct diagnosis *diagnosis)
{
    struct loader_model model = loader_model_of(report, loader);
    const struct report_loader_totals *totals = &model.totals;
    *diagnosis = (struct diagnosis){limit_of(&model), loader, loader->where, totals->idle_ns, ""};
    struct strbuf out = strbuf_start(diagnosis->text, sizeof diagnosis->text);
    strbuf_print(&out, "%s of each %s step is in the DataLoader at %s",
                 format_time(totals->wait_ns / totals->batches).text,
                 format_time(totals->loop_ns / totals->batches).text,
                 format_site(loader->where, SITE_BYTES).text);
    put_limit(&out, &model, diagnosis->limit);
    strbuf_put(&out, ".");
}

static void diagnose_collectives(const struct report *report, struct diagnosis *diagnosis)
{
    const struct report_site *top = NULL;
    uint64_t idle_ns = 0;
    bool has_peers = report->rank != REPORT_UNSET || report->process_count > 1;
    for (size_t i = 0; has_peers && i < report->site_count; i++) {
        const struct report_site *site = &report->sites[i];
        /* A running backward() is launching kernels, but MPI spins while it waits. */
        if (!report_site_is_collective(site) ||
            (site->cause != CAUSE_HOST_WAITING && report_is_python(report)))
            continue;
        idle_ns += report_site_idle_ns(report, site);
        if (!top || report_site_idle_ns(report, site) > report_site_idle_ns(report, top))
            top = site;
    }
    double share = share_of(idle_ns, report_judged(report).window_ns);
    if (!top || share < NOTABLE_SHARE || idle_ns <= diagnosis->idle_ns)
        return;
    *diagnosis = (struct diagnosis){LIMIT_OTHER_RANKS, NULL, top->where, idle_ns, ""};
    struct strbuf out = strbuf_start(diagnosis->text, sizeof diagnosis->text);
    strbuf_print(&out,
                 "%s of the time is a wait in backward() or a collective, most of it at %s: "
                 "another rank or the network is slower.",
                 format_percent(share).text, format_site(top->where, SITE_BYTES).text);
}

void diagnosis_make(const struct report *report, struct diagnosis *diagnosis)
{
    const struct report_loader *loader = idlest_loader(report);
    *diagnosis = (struct diagnosis){0};
    if (loader)
        diagnose_loader(report, loader, diagnosis);
    diagnose_collectives(report, diagnosis);
}

bool diagnosis_workers_set_the_pace(const struct report *report)
{
    const struct report_loader *loader = idlest_loader(report);
    if (!loader || loader->workers_used == 0)
        return false;
    struct loader_model model = loader_model_of(report, loader);
    return share_of(model.totals.wait_ns - model.edge_ns, report_judged(report).window_ns) >
           PACING_SHARE;
}
