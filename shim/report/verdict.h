/* What a report means: the verdict, what feedshim did for the run, and what to do next. */
#ifndef FEEDSHIM_REPORT_VERDICT_H
#define FEEDSHIM_REPORT_VERDICT_H

#include "report/model.h"

#define VERDICT_ADVICE 3
#define VERDICT_GAPS 3 /* those that the text shows and advice can point to */
#define VERDICT_TELLING_SITE                                                                       \
    0.15 /* the share of some idle time from which a line is blamed for it */
#define VERDICT_TEXT_SIZE 256

enum verdict {
    VERDICT_TOO_SHORT,
    VERDICT_GPU_BOUND,
    VERDICT_COPY_BOUND,
    VERDICT_ALLOC_BOUND,
    VERDICT_HOST_BOUND,
    VERDICT_COUNT,
};
extern const char *const verdict_keys[VERDICT_COUNT];

/* What feedshim saved or, in observe mode, would save. Both times are estimates. */
struct effect {
    const char *key;
    uint64_t idle_saved_ns;
    uint64_t copy_saved_ns; /* also counts copies that kept no GPU waiting */
    char text[VERDICT_TEXT_SIZE];
    const char *caveat; /* a sentence on what is beyond feedshim, or empty */
};

struct advice {
    const char *key;
    uint64_t gain_ns;               /* at most the idle time that the step could remove */
    const struct report_site *site; /* in the judged report, or NULL */
    char text[VERDICT_TEXT_SIZE];
};

struct judgement {
    enum verdict verdict;
    uint64_t window_ns; /* what the gains are part of */
    char headline[VERDICT_TEXT_SIZE];
    struct effect effect;
    size_t advice_count;
    struct advice advice[VERDICT_ADVICE]; /* largest gain first */
};

enum verdict verdict_of(const struct report *report);
/* What to say in place of an empty list of steps. */
const char *verdict_without_advice(enum verdict verdict);

#endif
