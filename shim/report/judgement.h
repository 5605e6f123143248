/* What judge.c makes of a report: the verdict on what limits the run, the diagnosis, the saving and
 * the advice. No code. */
#ifndef FEEDSHIM_REPORT_JUDGEMENT_H
#define FEEDSHIM_REPORT_JUDGEMENT_H

#include "report/model.h"

#define VERDICT_ADVICE 3 /* the most pieces of advice in a judgement */
#define VERDICT_GAPS 3   /* how many of the longest gaps the text shows */
/* A source line is blamed for some idle time only if it accounts for this share of it. */
#define VERDICT_TELLING_SITE 0.15
#define VERDICT_TEXT_SIZE 256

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

/* What feedshim saved or, in observe mode, would save. The figures are estimates. */
struct effect {
    const char *key;
    uint64_t idle_saved_ns;
    uint64_t copy_saved_ns; /* also counts copies that kept no GPU waiting */
    double speedup;         /* of the judged period; 0: none is claimed */
    char text[VERDICT_TEXT_SIZE];
    const char *caveat; /* a sentence on what the text leaves out, or empty */
};

/* One change for the user to make: an entry of "next_steps" in JSON. */
struct advice {
    const char *key;
    uint64_t gain_ns; /* at most the idle time of the judged period */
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
    struct effect effect;
    size_t advice_count;
    struct advice advice[VERDICT_ADVICE]; /* largest gain first */
};

#endif
