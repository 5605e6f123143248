/* Keeps the sums of a large job within 64 bits, which hold 584 years of nanoseconds: less than a
 * month of 8,192 ranks. See struct report_scale. */
#ifndef FEEDSHIM_JOB_SCALE_H
#define FEEDSHIM_JOB_SCALE_H

#include "report/model.h"

/* The finest scale at which these reports can be added up. */
struct report_scale scale_for_sum(struct report *const *reports, size_t count);

/* Puts the report at another scale, and divides what adds up between processes by `divisor`. */
void scale_convert(struct report *report, struct report_scale scale, uint64_t divisor);

static inline bool scale_equals(struct report_scale a, struct report_scale b)
{
    return a.time_digits == b.time_digits && a.count_digits == b.count_digits;
}

#endif
