#include "report/model.h"

#include <string.h>

#include "common/clock.h"
#include "common/numbers.h"
#include "common/text.h"
#include "common/top_k.h"

void report_init(struct report *report, const struct options *options)
{
    memset(report, 0, sizeof *report);
    report->process_count = 1;
    report->rank = REPORT_UNSET;
    report->mode = options->mode;
#define COPY_OPTION(kind, member, key) report->options.member = options->member;
    REPORT_OPTIONS_FIELDS(COPY_OPTION)
#undef COPY_OPTION
}

enum copy_class report_copy_class(enum pass_reason reason)
{
    switch (reason) {
    case PASS_NONE:
        return COPY_STAGED;
    case PASS_PINNED:
        return COPY_PINNED;
    case PASS_SMALL:
    case PASS_SMALL_BEHIND_WORK:
        return COPY_SMALL;
    default:
        return COPY_PAGEABLE;
    }
}

uint64_t report_idle_ns(const struct report *report)
{
    uint64_t idle_ns = 0;
    for (int cause = 0; cause < CAUSE_COUNT; cause++)
        idle_ns += report->idle_by_cause[cause];
    return idle_ns;
}

double report_idle_share(const struct report *report)
{
    return min_double(share_of(report_idle_ns(report), report->window_ns), 1);
}

bool report_is_python(const struct report *report)
{
    return report->script[0] || strncmp(report->program, "python", strlen("python")) == 0;
}

bool report_is_pytorch(const struct report *report)
{
    bool is_seen = report->loader_count > 0;
    for (size_t i = 0; i < report->site_count; i++)
        is_seen |= strstr(report->sites[i].library, "torch/") != NULL;
    return is_seen;
}

bool report_only_observes_loaders(const struct report *report)
{
    return report->mode == MODE_OBSERVE || report->options.loader == MODE_OBSERVE;
}

size_t report_bins_used(const struct report *report)
{
    if (report->window_ns == 0 || report->timeline.bin_ns == 0)
        return 0;
    return min_u64((report->window_ns - 1) / report->timeline.bin_ns + 1, REPORT_BINS);
}

double report_slice_share(const struct report *report, enum cause cause, size_t slice,
                          size_t slices)
{
    size_t used = report_bins_used(report);
    double window = share_of(report->window_ns, report->timeline.bin_ns); /* in bins */
    double from = window * share_of(slice, slices);
    double to = window * share_of(slice + 1, slices);
    double idle_ns = 0;
    for (size_t bin = from < REPORT_BINS ? (size_t)from : used; bin < used && (double)bin < to;
         bin++) {
        double start = (double)bin;
        double end = min_double(start + 1, window);
        double overlap = min_double(to, end) - (from > start ? from : start);
        if (overlap > 0)
            idle_ns += (double)report->timeline.idle_ns[cause][bin] * overlap / (end - start);
    }
    return used ? idle_ns * share_of(slices, report->window_ns) : 0;
}

bool report_site_is_collective(const struct report_site *site)
{
    /* DistributedDataParallel reduces gradients inside backward(). */
    static const char *const libraries[] = {
        "torch/distributed/",
        "torch/nn/parallel/",
        "torch/autograd/",
        "horovod/",
        "deepspeed/comm/",
        "mpi4py/",
        "libmpi",
        "libgloo",
        "libnccl",
    };
    if (site->cause != CAUSE_HOST_WAITING && site->cause != CAUSE_HOST_RUNNING)
        return false;
    for (size_t i = 0; i < sizeof libraries / sizeof *libraries; i++)
        if (strstr(site->library, libraries[i]))
            return true;
    return false;
}

double report_rate(const struct report_copies *copies)
{
    return share_of(copies->timed_bytes, copies->transfer_ns) * NS_PER_S;
}

double report_stock_rate(const struct report_direction *direction)
{
    const struct report_copies *passed = &direction->classes[COPY_PAGEABLE];
    /* The driver is timed on only a few short copies. One stall among them would be multiplied
     * into a large saving, so assume that all of them ran as fast as the fastest. */
    uint64_t sample_ns = direction->stock_ns;
    if (direction->stock_best_rate > 0)
        sample_ns =
            whole_number(share_of(direction->stock_bytes, direction->stock_best_rate) * NS_PER_S);
    return share_of(direction->stock_bytes + passed->timed_bytes, sample_ns + passed->transfer_ns) *
           NS_PER_S;
}

uint64_t report_passed_bytes(const struct report *report, enum pass_reason reason)
{
    return report->directions[DIRECTION_UPLOAD].passed[reason].bytes +
           report->directions[DIRECTION_DOWNLOAD].passed[reason].bytes;
}

#define ADD_MEMBER(kind, member, key) sum.member += part->member;

struct report_copies report_all_copies(const struct report_direction *direction)
{
    struct report_copies sum = {0};
    for (int i = 0; i < COPY_CLASS_COUNT; i++) {
        const struct report_copies *part = &direction->classes[i];
        REPORT_COPIES_FIELDS(ADD_MEMBER)
    }
    return sum;
}

struct report_allocations report_all_allocations(const struct report *report)
{
    struct report_allocations sum = {0};
    for (int i = 0; i < ALLOC_KIND_COUNT; i++) {
        const struct report_allocations *part = &report->allocations[i];
        REPORT_ALLOCATIONS_FIELDS(ADD_MEMBER)
    }
    return sum;
}

bool report_loop_is_measured(const struct report_loader *loader)
{
    return loader->sampler_ns > 0;
}

void report_note_further_loaders(struct report *report)
{
    struct report_loader *last = &report->loaders[REPORT_LOADERS - 1];
    text_set(last->where, sizeof last->where, "(all further loaders)");
    last->dataset[0] = '\0';
}

void report_add_function(struct report_loader *loader, const struct report_function *function)
{
    struct report_function sum = *function;
    size_t kept = 0;
    for (size_t i = 0; i < loader->function_count; i++)
        if (strcmp(loader->functions[i].name, sum.name) == 0)
            sum.samples += loader->functions[i].samples;
        else
            loader->functions[kept++] = loader->functions[i];
    loader->function_count = top_k_insert(loader->functions, kept, REPORT_FUNCTIONS, &sum,
                                          sizeof sum, offsetof(struct report_function, samples));
}
