/* Times the loading of a model, which mostly comes before the first kernel and so before any
 * sample. A load is a series of large uploads with hardly a kernel between them, whose bytes stay
 * on the GPU. Written by the program's threads; no lock. */
#ifndef FEEDSHIM_STATS_RECORDS_MODEL_LOAD_H
#define FEEDSHIM_STATS_RECORDS_MODEL_LOAD_H

#include "report/model.h"

/* After a copy that succeeded. */
void model_load_note_copy(enum direction direction, uint64_t bytes, uint64_t start_ns,
                          uint64_t end_ns);

/* After the report's `elapsed_ns`. */
void model_load_fill(struct report *report);

#endif
