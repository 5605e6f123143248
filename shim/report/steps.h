/* Each loop over a DataLoader has steps of its own, from one batch to the next. This says which
 * loops matter, and what their steps are made of. Pure functions: any thread, no lock. */
#ifndef FEEDSHIM_REPORT_STEPS_H
#define FEEDSHIM_REPORT_STEPS_H

#include "report/sentence.h"

#define STEPS_SHOWN_LOOPS 3

/* X(name, key, text): the GPU computes, or else it idles for one of the others. */
#define STEP_PARTS(X)                                                                              \
    X(STEP_GPU, "gpu", "GPU")                                                                      \
    X(STEP_LOADER, "loader", "DataLoader")                                                         \
    X(STEP_COPIES, "copies", "copies")                                                             \
    X(STEP_HOST, "host", "other host time")

#define STEP_PART_NAME(name, key, text) name,
enum step_part {
    STEP_PARTS(STEP_PART_NAME) STEP_PART_COUNT
};
#undef STEP_PART_NAME

extern const char *const step_part_keys[STEP_PART_COUNT];
extern const char *const step_part_texts[STEP_PART_COUNT];

/* Within the judged period. */
struct mean_step {
    uint64_t loop_ns, count; /* of all steps */
    const struct report_loader *loader;
    uint64_t median_ns, p95_ns, mean_ns;
    uint64_t parts_ns[STEP_PART_COUNT]; /* they add up to the mean */
    double launches;
};

struct mean_step step_of(const struct report *report, const struct report_loader *loader);

/* The loops that take a notable part of the time, longest first. Returns how many. */
size_t steps_of_loops(const struct report *report, struct mean_step steps[STEPS_SHOWN_LOOPS]);
/* The loader whose loop fills the judged period, or NULL. */
const struct report_loader *steps_only_loop(const struct report *report);

/* "train.py:41", and what tells the loop from another that starts at the same line. */
struct sentence steps_loop_name(const struct report *report, const struct report_loader *loader);

#endif
