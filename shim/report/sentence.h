/* Text that is returned by value. Pure functions: any thread, no lock. */
#ifndef FEEDSHIM_REPORT_SENTENCE_H
#define FEEDSHIM_REPORT_SENTENCE_H

#include "report/judgement.h"

struct sentence {
    char text[VERDICT_TEXT_SIZE];
};
__attribute__((format(printf, 1, 2))) struct sentence sentence(const char *format, ...);

/* " at train.py:41", or nothing for NULL. */
struct sentence sentence_at(const char *where);

#endif
