#include "report/worker_safety.h"

#include <inttypes.h>

#include "common/numbers.h"
#include "common/strbuf.h"

/* The garbage collector may free the GPU's memory during a fetch. */
#define CUDA_SHARE 0.05

bool workers_fetch_uses_cuda(const struct report_loader *loader)
{
    return loader->cuda_at[0] || share_of(loader->cuda_fetches, loader->fetches) >= CUDA_SHARE;
}

bool workers_were_asked_for(const struct report *report)
{
    return report->options.loader_workers != 0 && !report_only_observes_loaders(report);
}

const char *workers_refusal(const struct report *report, const struct report_loader *loader)
{
    if (!workers_were_asked_for(report) || loader->workers_used != loader->workers)
        return "";
    return loader->left_alone[0] ? loader->left_alone : loader->auto_refusal;
}

/* A fetch's changes to the dataset would stay in a worker. A script that has workers knows that. */
static bool keeps_state(const struct report *report, const struct report_loader *loader)
{
    bool was_found_out = workers_refusal(report, loader)[0] && !loader->auto_refusal[0];
    return loader->workers == 0 && (loader->state_at[0] || was_found_out);
}

bool workers_are_safe(const struct report *report, const struct report_loader *loader)
{
    return loader->inspected && !loader->generator_at[0] && !loader->handle_at[0] &&
           !loader->unsharded && !workers_fetch_uses_cuda(loader) && !keeps_state(report, loader);
}

bool workers_can_be_added(const struct report *report, const struct report_loader *loader)
{
    /* Added workers get seeds of their own. Whether they can reopen a handle shows only then. */
    return !report->options.loader_workers && !report_only_observes_loaders(report) &&
           loader->inspected && !loader->auto_refusal[0] && !loader->handle_at[0] &&
           !workers_fetch_uses_cuda(loader) && !keeps_state(report, loader);
}

static void put_step(struct strbuf *out, struct sentence step)
{
    strbuf_print(out, "%s, ", step.text);
}

struct sentence workers_setting(const struct report *report, const struct report_loader *loader,
                                uint64_t workers)
{
    struct sentence steps;
    struct strbuf out = strbuf_start(steps.text, sizeof steps.text);
    if (workers_fetch_uses_cuda(loader))
        put_step(&out, sentence("keep CUDA out of the dataset and collate_fn"));
    if (loader->unsharded)
        put_step(&out, sentence("shard the dataset by get_worker_info()"));
    if (loader->handle_at[0])
        put_step(&out, sentence("open %s anew in worker_init_fn", loader->handle_at));
    if (loader->generator_at[0])
        put_step(&out, sentence("seed %s from torch.initial_seed() in worker_init_fn",
                                loader->generator_at));
    struct sentence condition = {""};
    if (!loader->inspected)
        condition =
            sentence(" if the dataset %sholds no %sopen file or random generator",
                     loader->iterable ? "shards itself and " : "", out.length ? "other " : "");
    else if (keeps_state(report, loader))
        condition = sentence(" if each worker may have its own %s",
                             loader->state_at[0] ? loader->state_at : "copy of the dataset");
    return sentence("%s%sset num_workers=%" PRIu64 "%s", steps.text, out.length ? "then " : "",
                    workers, condition.text);
}
