#include "report/summary_loaders.h"

#include <inttypes.h>

#include "common/strbuf.h"
#include "common/top_k.h"
#include "report/format.h"
#include "report/period.h"
#include "report/steps.h"
#include "report/worker_safety.h"

#define SHOWN_LOADERS 2
/* Python's garbage collector alone makes a worker copy some tens of MiB. */
#define MUCH_COPIED (128 * MIB)
#define MUCH_MEMORY (4096 * MIB) /* of all a loader's workers */

static bool takes_much_memory(const struct report_loader *loader)
{
    return loader->workers_used > 0 &&
           (loader->worker_bytes >= MUCH_MEMORY / loader->workers_used ||
            (loader->worker_copied_bytes >= MUCH_COPIED && loader->workers_used > 1));
}

static struct sentence memory_of(const struct report_loader *loader)
{
    struct sentence copies =
        sentence(" %s of that is the script's own objects, copied as they are read: keep the "
                 "dataset in arrays or tensors, not in lists or dicts.",
                 format_percent(share_of(loader->worker_copied_bytes, loader->worker_bytes)).text);
    return sentence(
        "each worker holds %s of memory, %s in all.%s", format_bytes(loader->worker_bytes).text,
        format_bytes(whole_number((double)loader->worker_bytes * (double)loader->workers_used))
            .text,
        loader->worker_copied_bytes >= MUCH_COPIED ? copies.text : "");
}

static struct sentence counts_of(const struct report_loader *loader, uint64_t process_count)
{
    /* Some of the processes may not have the loader. */
    struct sentence mean = sentence(" (mean of %" PRIu64 ")", process_count);
    return sentence("%s; waited %s for %s%s", format_counted(loader->workers, "worker").text,
                    format_time(loader->wait_ns).text, format_batches(loader->batches).text,
                    process_count > 1 ? mean.text : "");
}

static struct sentence added_workers_of(const struct report *report,
                                        const struct report_loader *loader)
{
    if (loader->workers_in_vain >= loader->workers_used)
        return sentence("feedshim ran it with %s, which were no faster",
                        format_counted(loader->workers_used, "worker").text);
    return sentence("feedshim ran it with %s; %s, %s",
                    format_counted(loader->workers_used, "worker").text,
                    workers_are_safe(report, loader) ? "to keep that" : "to do without it",
                    workers_setting(report, loader, loader->workers_used).text);
}

static struct sentence shortcuts_of(const struct report_loader *loader)
{
    const struct {
        const char *name;
        uint64_t samples;
    } shortcuts[] = {
        {"decoded ahead", loader->decode_ahead},
        {"read ahead", loader->read_ahead},
        {"resize", loader->resize},
        {"crop", loader->crop},
        {"colour", loader->color},
        {"to tensor", loader->to_tensor},
        {"stack", loader->stack},
        {"gather", loader->gather},
    };
    struct sentence words;
    struct strbuf out = strbuf_start(words.text, sizeof words.text);
    for (size_t i = 0; i < sizeof shortcuts / sizeof *shortcuts; i++)
        if (shortcuts[i].samples > 0)
            strbuf_print(&out, "%s%s %s",
                         out.length ? ", " : "shortcuts, by share of samples: ", shortcuts[i].name,
                         format_percent(share_of(shortcuts[i].samples, loader->samples)).text);
    if (loader->shortcut_off[0])
        strbuf_print(&out, "%s: %s", out.length ? "; others are off" : "no shortcuts",
                     loader->shortcut_off);
    else if (out.length == 0)
        strbuf_put(&out, "no shortcuts: its fetch makes no call that feedshim can speed up");
    return words;
}

#define MOST_FINDINGS 6
struct findings {
    uint64_t loop_ns;
    const struct report_loader *loader;
    size_t count;
    struct sentence lines[MOST_FINDINGS];
};

static void find(struct findings *found, const struct report *report,
                 const struct report_loader *loader, bool full)
{
    *found = (struct findings){.loop_ns = loader->loop_ns, .loader = loader};
    if (full)
        found->lines[found->count++] = counts_of(loader, report->process_count);
    if (loader->workers_used > 0 && loader->workers_used != loader->workers)
        found->lines[found->count++] = added_workers_of(report, loader);
    if (report_shortcut_samples(loader) || loader->shortcut_off[0] || (full && loader->samples))
        found->lines[found->count++] = shortcuts_of(loader);
    const char *left_alone =
        loader->left_alone[0] ? loader->left_alone : workers_refusal(report, loader);
    if (left_alone[0])
        found->lines[found->count++] = sentence("left alone: %s", left_alone);
    if (loader->caveat[0])
        found->lines[found->count++] = sentence("%s", loader->caveat);
    if (takes_much_memory(loader))
        found->lines[found->count++] = memory_of(loader);
}

void summary_of_loaders(const struct report *report, bool full, struct summary_sink sink)
{
    struct findings shown[SHOWN_LOADERS];
    size_t count = 0;
    for (size_t i = 0; i < report->loader_count; i++) {
        struct findings found;
        find(&found, report, &report->loaders[i], full);
        if (found.count > 0)
            count = top_k_insert(shown, count, SHOWN_LOADERS, &found, sizeof found,
                                 offsetof(struct findings, loop_ns));
    }
    for (const struct findings *found = shown; found < shown + count; found++) {
        sink.put(
            sink.target, "loader",
            sentence("%s: %s", steps_loop_name(report, found->loader).text, found->lines[0].text)
                .text);
        for (size_t i = 1; i < found->count; i++)
            sink.put(sink.target, "", found->lines[i].text);
    }
}
