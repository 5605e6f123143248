/* The thread that asks, a few hundred times a second, whether each GPU computes. */
#ifndef FEEDSHIM_STATS_SAMPLER_SAMPLER_H
#define FEEDSHIM_STATS_SAMPLER_SAMPLER_H

/* After the first launch. Further calls do nothing. */
void sampler_start(void);

#endif
