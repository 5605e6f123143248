/* What judge.c makes of a report: the verdict on what limits the run, the diagnosis, the saving and
 * the advice. No code. */
#ifndef FEEDSHIM_REPORT_JUDGEMENT_H
#define FEEDSHIM_REPORT_JUDGEMENT_H

#include "report/model.h"

#define VERDICT_ADVICE 3 /* the most pieces of advice in a judgement */
#define VERDICT_GAPS 3   /* how many of the longest gaps the text shows */
/* A source line is blamed for some idle time only if it accounts for this share of it. */
#define VERDICT_TELLING_SITE 0.15
#define VERDICT_TEXT_SIZE 384

enum verdict {
    VERDICT_TOO_SHORT,
    VERDICT_GPU_BOUND,
    VERDICT_COPY_BOUND,
    VERDICT_ALLOC_BOUND,
    VERDICT_HOST_BOUND,
    VERDICT_COUNT,
};

/* X(name, JSON key): why the host keeps the GPU waiting. All but the last are a loader's. */
#define LIMITS(X)                                                                                  \
    X(LIMIT_NONE, "none")                                                                          \
    X(LIMIT_NO_WORKERS, "no_workers")                                                              \
    X(LIMIT_FEW_WORKERS, "few_workers")                                                            \
    X(LIMIT_NO_CORE, "no_core")                                                                    \
    X(LIMIT_STORAGE, "storage")                                                                    \
    X(LIMIT_RESTARTS, "restarts")                                                                  \
    X(LIMIT_PINNING, "pinning")                                                                    \
    X(LIMIT_HAND_OVER, "hand_over")                                                                \
    X(LIMIT_SAMPLER, "sampler")                                                                    \
    X(LIMIT_NEW_ITERATORS, "new_iterators")                                                        \
    X(LIMIT_IDLE_WORKERS, "idle_workers")                                                          \
    X(LIMIT_SLOW_SAMPLES, "slow_samples")                                                          \
    X(LIMIT_UNPICKLING, "unpickling")                                                              \
    X(LIMIT_NEEDLESS_WORKERS, "needless_workers")                                                  \
    X(LIMIT_LOADER, "loader") /* for a reason that is not known */                                 \
    X(LIMIT_OTHER_RANKS, "other_ranks")

#define LIMIT_NAME(name, key) name,
enum limit {
    LIMITS(LIMIT_NAME) LIMIT_COUNT
};
#undef LIMIT_NAME

struct diagnosis {
    enum limit limit;
    const struct report_loader *loader; /* or NULL */
    const char *where;
    uint64_t idle_ns; /* that it explains */
    char text[VERDICT_TEXT_SIZE];
};

/* What the idle time was spent on. Each moment is in one part. */
enum part {
    PART_LOADERS,
    PART_OTHER_RANKS,
    PART_COLLECTION,
    PART_COMPILATION,
    PART_GIL_WAIT,
    PART_CHECKPOINTS, /* with their downloads */
    PART_MODEL_LOAD,  /* with its uploads and allocations */
    PART_COPIES,
    PART_ALLOCATION,
    PART_LAUNCHES, /* the host's time between kernels that follow each other closely */
    PART_CPU_WORK,
    PART_BLOCKED,
    PART_COUNT,
};

struct idle_part {
    uint64_t ns;
    const char *where; /* the line that has a good share of it, or NULL */
};

/* What feedshim saved or, in observe mode, would save. The figures are estimates. */
struct effect {
    const char *key;
    uint64_t idle_saved_ns;
    uint64_t copy_saved_ns; /* also counts copies that kept no GPU waiting */
    double speedup;         /* of the judged period; 0: none is claimed */
    char text[VERDICT_TEXT_SIZE];
    const char *caveat; /* a sentence on what held it back, or empty */
};

/* How a speed-up is meant. */
enum bound {
    BOUND_ABOUT,
    BOUND_AT_LEAST,
    BOUND_AT_MOST,
};

/* One change for the user to make: an entry of "next_steps" in JSON. */
struct advice {
    const char *key;
    uint64_t gain_ns;   /* within the judged period */
    uint64_t likely_ns; /* what it is ranked by: less than an upper bound */
    enum bound bound;
    double speedup;
    const char *where;            /* or NULL */
    char text[VERDICT_TEXT_SIZE]; /* the change and its speed-up */
    char fact[VERDICT_TEXT_SIZE]; /* the measurement that it rests on */
};

/* Its pointers lead into the report that was judged. */
struct judgement {
    const struct report *report;
    struct report_period period; /* what all of it is about */
    enum verdict verdict;
    char headline[VERDICT_TEXT_SIZE];
    struct diagnosis diagnosis;
    struct idle_part parts[PART_COUNT];
    struct effect effect;
    size_t advice_count;
    struct advice advice[VERDICT_ADVICE]; /* most promising first */
};

#endif
