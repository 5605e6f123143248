#include "report/advice_parts.h"

#include <string.h>

#include "common/clock.h"
#include "report/format.h"
#include "report/parts.h"
#include "report/period.h"
#include "report/steps.h"

/* A stream also answers "busy" while a kernel is on its way, which a CUDA graph saves. */
#define LAUNCH_LATENCY_NS (4 * NS_PER_US)
#define SHORTEST_KERNEL_NS NS_PER_US
#define MANY_TIMES 3      /* the GPU's memory: the same buffers are filled again and again */
#define ROUND_TRIP_PART 4 /* of the larger direction, that the other has */

static struct offer offer_for(const struct adviser *adviser, const char *key, enum part part)
{
    struct offer offer = advice_at_most(adviser, key, adviser->judgement->parts[part].ns);
    offer.where = adviser->judgement->parts[part].where;
    return offer;
}

static struct sentence amount_of(const struct adviser *adviser, enum part part)
{
    return advice_amount(adviser, adviser->judgement->parts[part].ns);
}

static struct formatted share_of_time(const struct adviser *adviser, enum part part)
{
    const struct judgement *judgement = adviser->judgement;
    return format_percent(share_of(judgement->parts[part].ns, judgement->period.window_ns));
}

static void advise_on_launches(const struct adviser *adviser)
{
    const struct report *report = adviser->report;
    const struct report_period *period = &adviser->judgement->period;
    uint64_t idle_ns = adviser->judgement->parts[PART_LAUNCHES].ns;
    uint64_t busy_ns = period_busy_ns(period);
    if (idle_ns == 0)
        return;
    uint64_t kernel_ns = busy_ns / period->launches;
    struct offer offer = offer_for(adviser, "launch_less", PART_LAUNCHES);
    offer.gain_ns +=
        period->launches * min_u64(excess_u64(kernel_ns, SHORTEST_KERNEL_NS), LAUNCH_LATENCY_NS);
    offer.change =
        sentence("%s", report_is_pytorch(report)
                           ? "Use larger batches, torch.compile or CUDA graphs"
                           : "Give each kernel more work, fuse kernels, or use CUDA graphs");
    struct mean_step steps[STEPS_SHOWN_LOOPS];
    struct sentence count =
        steps_of_loops(report, steps)
            ? sentence("A step launches %s",
                       format_counted(whole_number(steps[0].launches), "kernel").text)
            : sentence("It launches %s a second",
                       format_counted(
                           whole_number(share_of(period->launches, period->window_ns) * NS_PER_S),
                           "kernel")
                           .text);
    offer.fact = sentence("%s, one every %s; the GPU needs %s for each.", count.text,
                          format_time((idle_ns + busy_ns) / period->launches).text,
                          format_time(kernel_ns).text);
    advice_offer(adviser, &offer);
}

/* Whether the line's own code, and not a framework under it, makes most of the uploads. */
static bool uploads_itself(const struct report *report, const char *where)
{
    const struct report_site *site = report_top_site(report, CAUSE_UPLOAD);
    return where && site && strcmp(site->where, where) == 0 &&
           (!site->library[0] || strstr(site->library, "torch/nn/modules/module.py"));
}

static void advise_on_cpu_work(const struct adviser *adviser)
{
    struct offer offer = offer_for(adviser, "move_cpu_work", PART_CPU_WORK);
    if (uploads_itself(adviser->report, offer.where) && report_is_python(adviser->report)) {
        offer.gain_ns += parts_idle_at(adviser->report, CAUSE_UPLOAD, offer.where);
        offer.change = sentence("Upload before converting, like PyTorch's x.to(device).to(dtype)");
        offer.fact = sentence("The line that uploads also works on the CPU, for %s.",
                              amount_of(adviser, PART_CPU_WORK).text);
    } else {
        offer.change = sentence("Move the CPU work to the GPU, or do it ahead of time");
        offer.fact = sentence("The CPU works for %s without launching a kernel.",
                              amount_of(adviser, PART_CPU_WORK).text);
    }
    advice_offer(adviser, &offer);
}

static void advise_on_blocking(const struct adviser *adviser)
{
    struct offer offer = offer_for(adviser, "hide_wait", PART_BLOCKED);
    offer.change =
        sentence("Read ahead or write on a background thread, so the loop need not wait");
    offer.fact = sentence("The program waits for %s, as on a file or the network.",
                          amount_of(adviser, PART_BLOCKED).text);
    advice_offer(adviser, &offer);
}

static struct sentence copies_remedy(const struct adviser *adviser, struct report_copies up,
                                     struct report_copies down)
{
    const struct report_period *period = &adviser->judgement->period;
    uint64_t small_ns = period->copies[DIRECTION_UPLOAD][COPY_SMALL].idle_ns +
                        period->copies[DIRECTION_DOWNLOAD][COPY_SMALL].idle_ns;
    if (small_ns > (up.idle_ns + down.idle_ns) / 2)
        return sentence("Join the small copies into large ones, or keep the data on the GPU");
    if (min_u64(up.bytes, down.bytes) > max_u64(up.bytes, down.bytes) / ROUND_TRIP_PART)
        return sentence("Keep on the GPU what now moves there and back, as far as it fits");
    if (down.idle_ns > up.idle_ns)
        return sentence("Reduce the results on the GPU, and download less");
    if (report_step_loader(adviser->report))
        return sentence("Upload batches as uint8 or float16, and convert them on the GPU");
    return sentence("Keep on the GPU what is uploaded again and again, or use a smaller type");
}

static struct sentence copies_fact(const struct adviser *adviser, struct report_copies up,
                                   struct report_copies down)
{
    const struct report *report = adviser->report;
    const struct report_loader *only = steps_only_loop(report);
    uint64_t steps = only ? report_loader_judged(report, only).batches : 1;
    uint64_t most = max_u64(up.bytes, down.bytes);
    struct sentence moved =
        min_u64(up.bytes, down.bytes) > most / 100
            ? sentence("uploads %s and downloads %s", format_bytes(up.bytes / steps).text,
                       format_bytes(down.bytes / steps).text)
            : sentence("%s %s", most == up.bytes ? "uploads" : "downloads",
                       format_bytes(most / steps).text);
    struct sentence copies = sentence("%s %s in %s cop%s", only ? "A step" : "It", moved.text,
                                      format_count((up.count + down.count) / steps).text,
                                      (up.count + down.count) / steps == 1 ? "y" : "ies");
    uint64_t held =
        report_all_allocations(report).peak_bytes - report->allocations[ALLOC_PINNED].peak_bytes;
    if (!only && held > 0 && most / held >= MANY_TIMES)
        return sentence("%s, %s times what the GPU ever held.", copies.text,
                        format_count(most / held).text);
    return sentence("%s, while the GPU waits.", copies.text);
}

static void advise_on_copies(const struct adviser *adviser)
{
    const struct judgement *judgement = adviser->judgement;
    struct report_copies up = period_copies(&judgement->period, DIRECTION_UPLOAD);
    struct report_copies down = period_copies(&judgement->period, DIRECTION_DOWNLOAD);
    struct offer offer = offer_for(adviser, "copy_less", PART_COPIES);
    /* Bytes that are not copied need not be made, allocated, loaded or freed either. */
    offer.gain_ns = min_u64(offer.gain_ns + 2 * judgement->parts[PART_COPIES].ns,
                            period_idle_ns(&judgement->period));
    offer.change = copies_remedy(adviser, up, down);
    offer.fact = copies_fact(adviser, up, down);
    advice_offer(adviser, &offer);
}

struct sentence advice_load_figures(uint64_t bytes, uint64_t time_ns, uint64_t copy_ns)
{
    return sentence("%s took %s (%s), %s of it in uploads", format_bytes(bytes).text,
                    format_time(time_ns).text,
                    format_rate(share_of(bytes, time_ns) * NS_PER_S).text,
                    format_percent(min_double(share_of(copy_ns, time_ns), 1)).text);
}

const char *advice_load_remedy(const struct report *report, uint64_t time_ns, uint64_t copy_ns)
{
    if (copy_ns > time_ns / 3 * 2)
        return "Load the model once and keep it, or save it in a smaller type";
    return report_is_python(report)
               ? "Load the model once, from a mapped file (safetensors, or mmap=True)"
               : "Load the model once, straight from a mapped file";
}

static void advise_on_model_load(const struct adviser *adviser)
{
    const struct judgement *judgement = adviser->judgement;
    uint64_t time_ns = judgement->parts[PART_MODEL_LOAD].ns;
    uint64_t copy_ns = judgement->period.idle_by_cause[CAUSE_UPLOAD];
    uint64_t bytes = period_copies(&judgement->period, DIRECTION_UPLOAD).bytes;
    struct offer offer = offer_for(adviser, "load_faster", PART_MODEL_LOAD);
    /* Building the model and freeing what was read go with it. */
    offer.gain_ns = min_u64(offer.gain_ns + time_ns, period_idle_ns(&judgement->period));
    offer.likely_ns = time_ns / 2; /* loading once leaves little of it */
    offer.change = sentence("%s", advice_load_remedy(adviser->report, time_ns, copy_ns));
    offer.fact = sentence("Loading %s.", advice_load_figures(bytes, time_ns, copy_ns).text);
    advice_offer(adviser, &offer);
}

void advise_on_other_ranks(const struct adviser *adviser)
{
    struct offer offer = offer_for(adviser, "balance_ranks", PART_OTHER_RANKS);
    offer.change = sentence("Give the ranks equal work, or communicate less often");
    offer.fact =
        sentence("`feedshim run` merges the ranks' reports, and names a rank that is slower.");
    advice_offer(adviser, &offer);
}

void advise_on_parts(const struct adviser *adviser)
{
    /* A fact is `before`, the part's share of the time, and `after`. */
    static const struct {
        enum part part;
        const char *key, *change, *before, *after;
    } remedies[] = {
        {PART_CHECKPOINTS, "save_less",
         "Save checkpoints less often, or write a CPU copy in the background",
         "The GPU waits for checkpoints", "."},
        {PART_COMPILATION, "compile_less",
         "Keep shapes fixed, or pass dynamic=True, so that it compiles once",
         "The GPU waits for a compiler", "; TORCH_LOGS=recompiles says why."},
        {PART_GIL_WAIT, "free_gil", "Move the other threads' Python work into a process",
         "The thread that launches kernels waits for the GIL", "."},
    };
    for (size_t i = 0; i < sizeof remedies / sizeof *remedies; i++) {
        struct offer offer = offer_for(adviser, remedies[i].key, remedies[i].part);
        offer.change = sentence("%s", remedies[i].change);
        offer.fact = sentence("%s %s of the time%s", remedies[i].before,
                              share_of_time(adviser, remedies[i].part).text, remedies[i].after);
        advice_offer(adviser, &offer);
    }
    advise_on_model_load(adviser);
    advise_on_copies(adviser);
    advise_on_launches(adviser);
    advise_on_cpu_work(adviser);
    advise_on_blocking(adviser);
}
