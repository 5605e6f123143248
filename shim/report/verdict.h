/* What limits a run (the verdict), and the types of the judgement that judge.c builds around it.
 * Pure functions: any thread, no lock. */
#ifndef FEEDSHIM_REPORT_VERDICT_H
#define FEEDSHIM_REPORT_VERDICT_H

#include "report/model.h"

#define VERDICT_ADVICE 3 /* the most pieces of advice in a judgement */
#define VERDICT_GAPS 3   /* how many of the longest gaps the text shows and advice can point to */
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
extern const char *const verdict_keys[VERDICT_COUNT];

/* What feedshim saved or, in observe mode, would save. Both times are estimates. */
struct effect {
    const char *key;
    uint64_t idle_saved_ns;
    uint64_t copy_saved_ns; /* also counts copies that kept no GPU waiting */
    char text[VERDICT_TEXT_SIZE];
    const char *caveat; /* a sentence on what feedshim cannot speed up, or empty */
};

/* One change for the user to make: an entry of "next_steps" in JSON. */
struct advice {
    const char *key;
    uint64_t gain_ns;               /* at most the idle time that the change could remove */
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
/* What to say in place of an empty list of advice. */
const char *verdict_without_advice(enum verdict verdict);

#endif
