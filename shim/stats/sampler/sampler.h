/* The thread (feedshim-sample) that asks the driver, 100 to 500 times a second, whether each GPU
 * computes, and notes what the program's threads are doing. It calls the driver only inside the
 * pause gate, and stops when exit begins. */
#ifndef FEEDSHIM_STATS_SAMPLER_SAMPLER_H
#define FEEDSHIM_STATS_SAMPLER_SAMPLER_H

/* After the first launch. Further calls do nothing. */
void sampler_start(void);

#endif
