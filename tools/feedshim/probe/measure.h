/* The probe process's CUDA work: lists the GPUs, checks a round trip and times copies. */
#ifndef FEEDSHIM_PROBE_MEASURE_H
#define FEEDSHIM_PROBE_MEASURE_H

#include "probe/exchange.h"

/* Fills in the answer. Frees no CUDA resource, because the process is about to exit. */
void probe_measure(struct probe *probe);

#endif
