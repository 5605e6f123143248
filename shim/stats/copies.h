/* Copies that are not tiny: counts each, and splits its call into queue wait and transfer. */
#ifndef FEEDSHIM_STATS_COPIES_H
#define FEEDSHIM_STATS_COPIES_H

#include "stats/stats.h"

/* The copy's start time is set. */
void copies_begin(struct stats_copy *copy);
void copies_end(struct stats_copy *copy, CUresult result);

#endif
